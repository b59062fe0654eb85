//! The rules of a Confluent data contract that change what a reader gets.

use std::collections::BTreeMap;

use kafka_import_codec::Rule;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RuleSet {
    domain_rules: Option<Vec<ListedRule>>,
    encoding_rules: Option<Vec<ListedRule>>,
    migration_rules: Option<Vec<ListedRule>>,
}

#[derive(Deserialize)]
struct ListedRule {
    name: Option<String>,
    kind: Option<String>,
    mode: Option<String>,
    #[serde(rename = "type")]
    executor: Option<String>,
    tags: Option<Vec<String>>,
    disabled: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    /// By a field's path, such as `com.shop.Order.card` or `**.card`.
    tags: Option<BTreeMap<String, Vec<String>>>,
}

impl RuleSet {
    pub(super) fn binds_writers(&self) -> bool {
        let mut listed = self.domain_rules.iter().chain(&self.encoding_rules).flatten();
        listed.any(|rule| rule.disabled != Some(true) && rule.mode.as_deref() != Some("READ"))
    }

    pub(super) fn for_readers(self, metadata: Option<Metadata>) -> Vec<Rule> {
        let tagged = metadata.and_then(|metadata| metadata.tags).unwrap_or_default();
        let of_records = [self.encoding_rules, self.migration_rules].into_iter().flatten().flatten();
        let listed =
            self.domain_rules.into_iter().flatten().chain(of_records.map(|rule| ListedRule { tags: None, ..rule }));
        let changes_reads = |rule: &ListedRule| {
            rule.disabled != Some(true)
                && rule.kind.as_deref() != Some("CONDITION")
                && rule.mode.as_deref() != Some("WRITE")
        };
        let rule = |ListedRule { name, executor, tags, .. }: ListedRule| {
            let tags = tags.unwrap_or_default();
            let paths = tagged.iter().filter(|(_, own)| own.iter().any(|tag| tags.contains(tag)));
            let fields = paths.filter_map(|(path, _)| path.rsplit('.').next()).map(str::to_owned).collect();
            Rule { name: name.unwrap_or_default(), kind: executor.unwrap_or_default(), tags, fields }
        };
        listed.filter(changes_reads).map(rule).collect()
    }
}
