//! From a host's name to the right to read a topic; and the registry, which is asked at the same time.

use std::time::Instant;

use kafka_import_base::{Error, Result};
use kafka_import_codec::{Side, subject};
use kafka_import_engine::{Settings, probe_registry, topic_names};
use kafka_import_kafka::{
    BrokerSettings, Demand, FetchClient, Fetched, OffsetRange, ProbeStep, Source, TopicLog, connect, probe_advertised,
    probe_bootstrap,
};
use kafka_import_request::{Properties, Topics, key, with_connection};

use super::{CheckLine, Status, impatient};

pub(super) fn check(properties: &Properties) -> Vec<CheckLine> {
    let settings = match settings(properties) {
        Ok(settings) => settings,
        Err(error) => return vec![CheckLine::failed("properties", error)],
    };
    let from = properties.given(key::CONNECTION_NAME).map(|name| format!(", from connection {}", name.to_uppercase()));
    let summary = format!("{} to {}", settings.broker.security.protocol(), settings.broker.bootstrap_servers);
    let parts: [fn(&Settings) -> Vec<CheckLine>; 2] = [brokers, registries];
    let found = kafka_import_base::side_by_side(&parts, |part| part(&settings));
    [vec![CheckLine::ok("properties", summary + &from.unwrap_or_default())], found.concat()].concat()
}

fn settings(properties: &Properties) -> Result<Settings> {
    let settings = Settings::new(impatient(&with_connection(properties)?)?)?;
    settings.registry()?;
    Ok(settings)
}

/// Stops after the first step that fails.
fn brokers(settings: &Settings) -> Vec<CheckLine> {
    let has_failed = |lines: &[CheckLine]| lines.iter().any(|line| line.status == Status::Failed);
    let mut lines = bootstrap(settings);
    if has_failed(&lines) {
        return lines;
    }
    // Only librdkafka tells an answered fetch at a log's end from one that is still under way.
    let source = match connect(&BrokerSettings { fetch_client: FetchClient::Librdkafka, ..settings.broker.clone() }) {
        Ok(source) => source,
        Err(error) => return [lines, vec![CheckLine::failed("login", error)]].concat(),
    };
    lines.push(CheckLine::ok("login", login(settings)));
    let advertised = source.brokers();
    let outcomes = probe_advertised(&advertised, &settings.broker, settings.broker.stall_timeout);
    lines.extend(advertised.iter().zip(outcomes).map(|((id, address), outcome)| {
        CheckLine::of("brokers", outcome.map(|()| format!("broker {id} answers at {address}")))
    }));
    if !has_failed(&lines) {
        lines.extend(topics(&*source, settings));
    }
    lines
}

/// One good address is enough, so beside one the others' failures are only warnings.
fn bootstrap(settings: &Settings) -> Vec<CheckLine> {
    const STEPS: [(ProbeStep, &str); 4] = [
        (ProbeStep::LookUp, "name look-up"),
        (ProbeStep::Tcp, "TCP"),
        (ProbeStep::Tls, "TLS"),
        (ProbeStep::Login, "login"),
    ];
    let reports = probe_bootstrap(&settings.broker, settings.broker.stall_timeout);
    let line_for_failure =
        if reports.iter().any(|report| report.failure.is_none()) { CheckLine::warning } else { CheckLine::failed };
    let mut lines = Vec::new();
    for (step, name) in STEPS {
        let passed = reports.iter().flat_map(|report| &report.passed).filter(|(passed, _)| *passed == step);
        let mut details: Vec<_> = passed.map(|(_, detail)| detail.as_str()).collect();
        details.dedup();
        lines.extend((!details.is_empty()).then(|| CheckLine::ok(name, details.join("; "))));
        let failures =
            reports.iter().filter_map(|report| report.failure.as_ref()).filter(|(failed, _)| *failed == step);
        lines.extend(failures.map(|(_, error)| line_for_failure(name, error.clone())));
    }
    lines
}

fn login(settings: &Settings) -> String {
    let security = &settings.broker.security;
    match (&security.login, security.tls.as_ref().and_then(|tls| tls.identity.as_ref())) {
        (Some(login), _) => format!("accepted, by {}", login.mechanism()),
        (None, Some(identity)) => {
            format!("by a client certificate that is valid until {}", identity.chain[0].not_after())
        }
        (None, None) => "none is needed".to_owned(),
    }
}

fn topics(source: &dyn Source, settings: &Settings) -> Vec<CheckLine> {
    let names = match topic_names(source, &settings.topics) {
        Ok(names) => names,
        Err(error) => return vec![CheckLine::failed("topic", error)],
    };
    let mut lines = Vec::new();
    for name in names {
        let outcome = source.describe(&name).and_then(|log| fetch_once(source, settings, &log).map(|()| log));
        let found =
            |log: TopicLog| format!("\"{name}\" can be described and read; partitions: {}", log.partitions.len());
        let is_outage = outcome.as_ref().is_err_and(|error| error.retryable);
        lines.push(CheckLine::of("topic", outcome.map(found)));
        if is_outage {
            break;
        }
    }
    lines
}

/// Only a fetch shows the Read right, and one at the log's end shows it for an empty topic too.
fn fetch_once(source: &dyn Source, settings: &Settings, topic: &TopicLog) -> Result<()> {
    let Some(log) = topic.partitions.first() else { return Ok(()) };
    let deadline = Instant::now() + settings.broker.stall_timeout;
    let mut reader = source.readers(Demand { ranges: Vec::new(), readers: 1 })?()?;
    reader.open(&OffsetRange::new(&topic.name, log.partition, log.stable_end..log.stable_end + 1))?;
    while let Fetched::Reached { offset: ..0, trouble } = reader.fetch()? {
        if Instant::now() >= deadline {
            let error = Error::outage(format!("no fetch from topic \"{}\" was answered", topic.name));
            return Err(Error { detail: trouble, ..error.hint("Check that the partition's leader is up.") });
        }
    }
    Ok(())
}

fn registries(settings: &Settings) -> Vec<CheckLine> {
    let topic = match &settings.topics {
        Topics::Named(names) => names[0].as_str(),
        Topics::Pattern(_) => "kafka-import-check",
    };
    match probe_registry(&settings.properties, &subject(topic, Side::Value), settings.broker.stall_timeout) {
        Err(error) => vec![CheckLine::failed("registry", error)],
        Ok(outcomes) if outcomes.is_empty() => vec![CheckLine::ok("registry", "none is named")],
        Ok(outcomes) => {
            let has_fallback = outcomes.iter().any(|(_, outcome)| outcome.is_ok());
            let lines = outcomes.into_iter().map(|(url, outcome)| match outcome {
                Err(error) if has_fallback && error.retryable => CheckLine::warning("registry", error),
                outcome => CheckLine::of("registry", outcome.map(|()| format!("{url} answers"))),
            });
            lines.collect()
        }
    }
}
