//! Where AWS credentials come from. A metadata service is asked only if the connection says so.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use kafka_import_base::{Error, Result, excerpt, files};
use kafka_import_request::{Key, Properties, key};
use serde::Deserialize;
use ureq::http::Method;

use crate::http::{Client, Reply};

const HINT: &str = "Put AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY into the connection, the environment or a profile, \
                    or AWS_INSTANCE_ROLE=true into the connection.";

/// An access key.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Credentials {
    pub access_key_id: String,
    pub secret_access_key: String,
    #[serde(rename = "Token")]
    pub session_token: Option<String>,
}

/// Where keys come from.
pub enum Provider {
    Fixed(Credentials),
    /// Read again for each token, since tools renew temporary credentials in place.
    Profile(String),
    InstanceRole,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

impl Provider {
    pub fn choose(properties: &Properties, profile: Option<&str>) -> Result<Self> {
        if let Some(credentials) = keys(|name| properties.given(name).map(str::to_owned))? {
            return Ok(Self::Fixed(credentials));
        }
        Ok(match profile {
            Some(profile) => Self::Profile(profile.to_owned()),
            None if properties.flag(key::AWS_INSTANCE_ROLE) => Self::InstanceRole,
            None => keys(|key| variable(key.name()))?
                .map_or_else(|| Self::Profile(variable("AWS_PROFILE").unwrap_or("default".into())), Self::Fixed),
        })
    }

    pub fn credentials(&self, timeout: Duration) -> Result<Credentials> {
        match self {
            Self::Fixed(credentials) => Ok(credentials.clone()),
            Self::Profile(name) => profile(name),
            Self::InstanceRole => instance_role(timeout),
        }
    }
}

fn keys(look_up: impl Fn(Key) -> Option<String>) -> Result<Option<Credentials>> {
    match (look_up(key::AWS_ACCESS_KEY_ID), look_up(key::AWS_SECRET_ACCESS_KEY)) {
        (Some(access_key_id), Some(secret_access_key)) => {
            Ok(Some(Credentials { access_key_id, secret_access_key, session_token: look_up(key::AWS_SESSION_TOKEN) }))
        }
        (None, None) => Ok(None),
        _ => Err(Error::new("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set").hint("Set both.")),
    }
}

fn profile(name: &str) -> Result<Credentials> {
    let path = variable("AWS_SHARED_CREDENTIALS_FILE")
        .map(PathBuf::from)
        .unwrap_or_else(|| files::locate("~/.aws/credentials"));
    let text = if path.exists() { files::read_text("the AWS credentials file", &path)? } else { String::new() };
    let heading = |line: &str| Some(line.strip_prefix('[')?.split_once(']')?.0.trim().to_owned());
    let after_heading =
        text.split(['\n', '\r']).map(str::trim).skip_while(|line| heading(line).as_deref() != Some(name)).skip(1);
    let pairs: Vec<_> =
        after_heading.take_while(|line| heading(line).is_none()).filter_map(|line| line.split_once('=')).collect();
    let value = |wanted: &str| {
        pairs.iter().find(|(key, _)| key.trim().eq_ignore_ascii_case(wanted)).map(|(_, value)| value.trim().to_owned())
    };
    keys(|key| value(key.name()))?.ok_or_else(|| {
        Error::new("there are no AWS credentials")
            .detail(format!("{} has no keys for the profile \"{}\".", path.display(), excerpt(name)))
            .hint(HINT)
    })
}

/// The role of an ECS task or an EKS pod identity if the environment names one, else the EC2 instance's (IMDSv2).
fn instance_role(timeout: Duration) -> Result<Credentials> {
    const CONTAINER: &str = "http://169.254.170.2";
    const INSTANCE: &str = "http://169.254.169.254/latest";
    let failed = |why: String| Error::outage("the AWS metadata service gave no credentials").detail(why).hint(HINT);
    let text = |reply: Result<Reply>| match reply.map_err(|error| failed(error.fact))? {
        Reply { status: 200, body, .. } => Ok(String::from_utf8_lossy(&body).into_owned()),
        reply => Err(Error { retryable: reply.is_transient(), ..failed(format!("HTTP {}", reply.status)) }),
    };
    let client = Client::local();
    let container_url = variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI").map(|path| format!("{CONTAINER}{path}"));
    let answer = if let Some(url) = container_url.or_else(|| variable("AWS_CONTAINER_CREDENTIALS_FULL_URI")) {
        let token = match variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
            Some(path) => Some(files::read_text("the container's token", path.as_ref())?),
            None => variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"),
        };
        let header = token.as_deref().map(|token| ("Authorization", token.trim()));
        text(client.get(&url, header.as_slice(), timeout))?
    } else if variable("AWS_EC2_METADATA_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true")) {
        return Err(
            Error::new("AWS_INSTANCE_ROLE is set, but AWS_EC2_METADATA_DISABLED turns the look-up off").hint(HINT)
        );
    } else {
        let life = [("X-aws-ec2-metadata-token-ttl-seconds", "60")];
        let session = text(client.send(Method::PUT, &format!("{INSTANCE}/api/token"), &life, "", timeout))?;
        let get = |role: &str| {
            let url = format!("{INSTANCE}/meta-data/iam/security-credentials/{role}");
            text(client.get(&url, &[("X-aws-ec2-metadata-token", session.trim())], timeout))
        };
        get(get("")?.trim())?
    };
    serde_json::from_str(&answer).map_err(|_| Error { retryable: false, ..failed("Its answer has no keys.".into()) })
}
