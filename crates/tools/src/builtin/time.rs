//! The `time` group: the clock.

use jiff::{Timestamp, tz::TimeZone};
use schemars::JsonSchema;
use serde::Deserialize;
use taskloom_protocol::Effect;
use taskloom_tool::{Group, ToolError, tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Arguments {
    timezone: Option<String>,
}

pub(super) fn group() -> Group {
    let description = "Get today's date and the time, locally or in a timezone such as Asia/Tokyo.";
    let clock = tool("current_time", description, Effect::Read, current_time);
    Group::new("time", "The current date and time").tool(clock)
}

async fn current_time(Arguments { timezone }: Arguments) -> Result<String, ToolError> {
    let zone = match timezone.as_deref().map(str::trim) {
        None | Some("" | "local") => TimeZone::system(),
        Some(name) => TimeZone::get(name).map_err(|_| {
            format!("`{name}` is not a known timezone. Use an IANA name: Europe/Paris, UTC.")
        })?,
    };
    Ok(Timestamp::now()
        .to_zoned_datetime(zone)
        .strftime("%Y-%m-%dT%H:%M:%S%:z (%A, %Q)")
        .to_string())
}
