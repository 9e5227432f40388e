//! What can go wrong between the program and its files.

use std::error::Error;

/// A file or object that could not be found, read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum StorageError {
    #[error("{name:?} is not a usable location: {why}")]
    InvalidLocation { name: String, why: String },
    #[error("write an S3 location as s3://bucket/key; credentials do not belong in it")]
    InvalidBucket,
    #[error("the S3 endpoint must be an http:// or https:// URL, with no password in it")]
    InvalidEndpoint,
    #[error("{scheme}:// locations are not supported; use a path or s3://")]
    UnknownScheme { scheme: String },
    #[error("{name}: no such file or folder")]
    NotFound { name: String },
    #[error("{name}: no file matches")]
    NoMatch { name: String },
    #[error("{name}: the bucket does not exist")]
    NoSuchBucket { name: String },
    #[error("{name} already exists")]
    AlreadyExists { name: String },
    #[error("{name} is a folder")]
    IsFolder { name: String },
    #[error("{name} changed while it was being read; run the command again")]
    Changed { name: String },
    #[error(
        "no AWS credentials were found. Tried, in order: AWS_ACCESS_KEY_ID and \
         AWS_SECRET_ACCESS_KEY, the profile {profile:?} (keys, role, SSO, credential_process), a \
         web identity token, the container's endpoint, {metadata}.{cause} For a public bucket, add \
         --no-sign-request"
    )]
    NoCredentials { profile: String, metadata: &'static str, cause: String },
    #[error("no permission to {action} {name}: {cause}")]
    Denied { action: &'static str, name: String, cause: String },
    #[error("cannot {action} {name}: {cause}")]
    Failed { action: &'static str, name: String, cause: String },
}

impl StorageError {
    pub(crate) fn failed(
        action: &'static str,
        name: impl ToString,
        error: &(dyn Error + 'static),
    ) -> Self {
        Self::Failed { action, name: name.to_string(), cause: cause(error) }
    }

    pub(super) fn from_store(
        action: &'static str,
        name: impl ToString,
        error: &object_store::Error,
    ) -> Self {
        let name = name.to_string();
        match error {
            _ if element(&error.to_string(), "Code") == Some("NoSuchBucket") => {
                Self::NoSuchBucket { name }
            }
            object_store::Error::NotFound { .. } => Self::NotFound { name },
            object_store::Error::AlreadyExists { .. } => Self::AlreadyExists { name },
            object_store::Error::Precondition { .. } => Self::Changed { name },
            object_store::Error::PermissionDenied { .. }
            | object_store::Error::Unauthenticated { .. } => {
                Self::Denied { action, name, cause: cause(error) }
            }
            _ => Self::failed(action, name, error),
        }
    }
}

/// The root of an error's chain, which is the part that a user can act on.
///
/// Of a reply from S3 only the code and message are kept: the rest can hold the access key and
/// the signed request, session token included.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    let text = error.to_string();
    if let Some(code) = element(&text, "Code") {
        return format!("{code}: {}", element(&text, "Message").unwrap_or("refused by the server"));
    }
    let root = std::iter::successors(Some(error), |&error| error.source()).last();
    root.map_or(text, ToString::to_string).trim_end_matches([':', ' ']).to_owned()
}

fn element<'a>(xml: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = xml.split_once(&format!("<{name}>"))?;
    Some(rest.split_once(&format!("</{name}>"))?.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_signed_request_echoed_by_the_server_is_not_repeated() {
        let reply = std::io::Error::other(
            "403: <Error><Code>SignatureDoesNotMatch</Code><Message>Check your key.</Message>\
             <CanonicalRequest>x-amz-security-token:hunter2</CanonicalRequest></Error>",
        );
        assert_eq!(super::cause(&reply), "SignatureDoesNotMatch: Check your key.");
    }
}
