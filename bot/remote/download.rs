//! Fetches attachments: from a service's own hosts alone, with no credentials, and up to a size.

use bytesize::ByteSize;
use reqwest::Url;
use serde_json::Value;

use super::{Called, Setback, client};

const LARGEST_FILE: ByteSize = ByteSize::mib(16);

/// `is_own` is asked about the address, and about each that it redirects to.
pub async fn download(
    url: &Url,
    is_own: impl Fn(&Url) -> bool + Send + Sync + 'static,
) -> Called<Vec<u8>> {
    if !is_own(url) {
        let why = "the attachment is not on the service's own hosts";
        return Err(Setback::Rejected(why.into()));
    }
    let client = client(url, is_own).build().map_err(Setback::of_error)?;
    let response = client.get(url.clone()).send().await;
    let mut response = response.map_err(Setback::of_error)?;
    if !response.status().is_success() {
        let setback = Setback::of_status(response.status(), response.headers(), &Value::Null);
        return Err(match setback {
            // A file host's limit is not the API's.
            Setback::Limited(_) | Setback::Unknown(_) => Setback::Unknown(setback.to_string()),
            _ => Setback::Rejected(format!("cannot download the attachment: {setback}")),
        });
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(Setback::of_error)? {
        bytes.extend(chunk);
        if bytes.len() as u64 > LARGEST_FILE.as_u64() {
            let why = format!("the attachment is larger than {LARGEST_FILE}");
            return Err(Setback::Rejected(why));
        }
    }
    Ok(bytes)
}
