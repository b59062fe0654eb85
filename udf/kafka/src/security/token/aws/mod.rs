//! Amazon MSK's IAM login: the token is a presigned request to connect.

mod credentials;
mod signature;

use std::env;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
pub use credentials::{Credentials, Provider};
use kafka_import_base::{Error, Result};
use kafka_import_request::{Properties, key};
use signature::Request;

use super::Token;
use crate::security::jaas;

const LIFE: Duration = Duration::from_secs(900);

pub struct MskSigner {
    region: String,
    provider: Provider,
}

impl MskSigner {
    pub(in crate::security) fn new(properties: &Properties, entry: &jaas::LoginEntry) -> Result<Self> {
        if entry.option("awsRoleArn").is_some() {
            return Err(Error::new("the JAAS entry asks to assume a role, which is not supported")
                .hint("Assume it beforehand, and pass its credentials in the environment or the connection."));
        }
        let in_environment = || ["AWS_REGION", "AWS_DEFAULT_REGION"].into_iter().find_map(|name| env::var(name).ok());
        let region = properties
            .given(key::AWS_REGION)
            .or(region_of_brokers(properties))
            .map(str::to_owned)
            .or_else(in_environment);
        let region = region.filter(|region| is_region(region)).ok_or_else(|| {
            Error::new("AWS_MSK_IAM needs the cluster's region").hint("Set AWS_REGION to a name such as eu-west-1.")
        })?;
        let profile = entry.option("awsProfileName").or(properties.given(key::AWS_PROFILE));
        Ok(Self { region, provider: Provider::choose(properties, profile)? })
    }

    pub fn issue(&self, timeout: Duration) -> Result<Token> {
        let credentials = self.provider.credentials(timeout)?;
        let now = SystemTime::now();
        let url = signed_url(&self.region, &credentials, now);
        Ok(Token {
            value: BASE64_URL_SAFE_NO_PAD.encode(format!("{url}&User-Agent=kafka-import")),
            expires: now + LIFE,
        })
    }
}

fn signed_url(region: &str, credentials: &Credentials, time: SystemTime) -> String {
    let request = Request {
        service: "kafka-cluster",
        region,
        host: &format!("kafka.{region}.amazonaws.com"),
        path: "/",
        query: &[("Action", "kafka-cluster:Connect")],
        payload_hash: &signature::hash(""),
        life: LIFE,
    };
    signature::presign(&request, credentials, time)
}

/// Java's files ask for IAM with a bare OAuthBearerLoginModule too, so there the brokers' names decide.
pub(crate) fn names_msk(properties: &Properties) -> bool {
    properties.given(key::AWS_REGION).or(region_of_brokers(properties)).is_some()
}

/// Brokers are called `….kafka.REGION.amazonaws.com`, or `kafka-serverless` in place of `kafka`.
fn region_of_brokers(properties: &Properties) -> Option<&str> {
    properties.given(key::BOOTSTRAP_SERVERS)?.split_once(".amazonaws.com")?.0.rsplit('.').next()
}

fn is_region(text: &str) -> bool {
    text.contains('-') && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-')
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example key of AWS's documentation.
    fn example(session_token: Option<&str>) -> Credentials {
        Credentials {
            access_key_id: "AKIAIOSFODNN7EXAMPLE".into(),
            secret_access_key: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY".into(),
            session_token: session_token.map(str::to_owned),
        }
    }

    fn at(time: &str) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(time.parse::<jiff::Timestamp>().unwrap().as_second() as u64)
    }

    #[test]
    fn signs_the_presigned_url_example_of_the_s3_documentation() {
        let request = Request {
            service: "s3",
            region: "us-east-1",
            host: "examplebucket.s3.amazonaws.com",
            path: "/test.txt",
            query: &[],
            payload_hash: "UNSIGNED-PAYLOAD",
            life: Duration::from_secs(86_400),
        };
        let url = signature::presign(&request, &example(None), at("2013-05-24T00:00:00Z"));
        assert!(
            url.ends_with("&X-Amz-Signature=aeeed9bbccd4d02ee5c0109b86d86835f995330da4c265957d157751f604d404"),
            "{url}"
        );
    }

    /// The signatures come from aws-msk-iam-sasl-signer-python 1.0.2, with its clock fixed.
    #[test]
    fn signs_as_amazons_own_signer_does() {
        for (session_token, signature) in [
            (None, "d1602a6ef6aa48bd7130945c04fb35f2e8cf88c4f6a9e7573a1c5985f1ef6d74"),
            (Some("to/ken+with=signs"), "f89b82d0d5d2212115d6c096c3ec0bfb8a2941092ceacef917bf06deecc56803"),
        ] {
            let url = signed_url("eu-west-1", &example(session_token), at("2024-01-02T03:04:05Z"));
            assert!(url.starts_with("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect&"), "{url}");
            assert!(url.ends_with(&format!("&X-Amz-Signature={signature}")), "{url}");
        }
    }

    #[test]
    fn the_region_is_read_from_a_brokers_name() {
        for host in
            ["b-1.shop.abc123.c2.kafka.eu-west-1.amazonaws.com", "boot-x.c1.kafka-serverless.eu-west-1.amazonaws.com"]
        {
            let properties = Properties::parse([("BOOTSTRAP_SERVERS", format!("{host}:9098"))]).unwrap();
            assert_eq!(region_of_brokers(&properties), Some("eu-west-1"));
        }
    }
}
