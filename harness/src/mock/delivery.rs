//! How a reply of the model or of a stub is sent, which is where the two fail in the same words.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::http::Response;

const LONGEST_DELAY: f64 = 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "i64")]
#[schemars(inline, with = "u16")]
pub struct Status(pub u16);

impl TryFrom<i64> for Status {
    type Error = &'static str;

    fn try_from(number: i64) -> Result<Self, Self::Error> {
        let status = u16::try_from(number).ok().filter(|status| (200..600).contains(status));
        status.map(Self).ok_or("invalid value: a status is a number from 200 to 599")
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "f64")]
#[schemars(inline, with = "f64")]
pub struct Delay(Duration);

impl Delay {
    pub fn is_some(self) -> bool {
        !self.0.is_zero()
    }
}

impl TryFrom<f64> for Delay {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Self, Self::Error> {
        let is_usable = (0.0..=LONGEST_DELAY).contains(&seconds);
        is_usable
            .then(|| Self(Duration::from_secs_f64(seconds)))
            .ok_or("invalid value: a delay is a number of seconds, from 0 to 86400")
    }
}

/// With names in lower case.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "BTreeMap<String, Value>")]
#[schemars(inline, with = "BTreeMap<String, Value>")]
pub struct Headers(pub BTreeMap<String, String>);

impl TryFrom<BTreeMap<String, Value>> for Headers {
    type Error = String;

    fn try_from(written: BTreeMap<String, Value>) -> Result<Self, String> {
        let read = |(name, value): (String, Value)| {
            let is_name =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && c != ':');
            match value {
                Value::String(text) if is_name && !text.contains(['\r', '\n']) => {
                    Ok((name.to_lowercase(), text))
                }
                Value::Number(number) if is_name => Ok((name.to_lowercase(), number.to_string())),
                _ => Err(format!(
                    "invalid value: the header `{name}` needs a name with no space or colon, and a number or one line of text"
                )),
            }
        };
        written.into_iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Response {
    /// A cut comes in the middle, unless the response has a place for it.
    pub fn delivered(mut self, headers: &Headers, delay: Delay, is_cut: bool) -> Self {
        self.headers.extend(headers.0.clone());
        let cut_at = is_cut.then(|| self.cut_at.unwrap_or(self.body.len() / 2));
        Self { delay: delay.0, cut_at, ..self }
    }
}
