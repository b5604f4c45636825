//! A run's events as server-sent events. They are read from the journal at the client's pace, so
//! the run never waits for a client.

use std::{convert::Infallible, sync::Arc};

use aide::{
    OperationOutput,
    generate::GenContext,
    openapi::{self, MediaType, Operation, SchemaObject},
};
use axum::response::{
    IntoResponse, Response,
    sse::{self, KeepAlive, Sse},
};
use futures::{Stream, StreamExt};
use schemars::{JsonSchema, json_schema};
use serde_json::json;
use taskloom_protocol::{Event, RunId};

use super::Problem;
use crate::supervisor::Supervisor;

pub(super) struct EventStream {
    pub supervisor: Arc<Supervisor>,
    pub run: RunId,
    /// The position of the last event that the client has.
    pub after: u64,
}

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        let events = self.supervisor.runs().events(&self.run, self.after).map(|event| {
            let message = sse::Event::default();
            match event {
                Ok((position, event)) => {
                    message.id(position.to_string()).data(json!(event).to_string())
                }
                Err(error) => message.event("error").data(json!(Problem::from(error)).to_string()),
            }
        });
        respond(events.take_until(self.supervisor.stopping()))
    }
}

impl OperationOutput for EventStream {
    type Inner = Event;

    fn operation_response(
        context: &mut GenContext,
        _: &mut Operation,
    ) -> Option<openapi::Response> {
        Some(describe::<Event>(context, "One message for each event."))
    }
}

pub(super) fn respond(messages: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    let messages = Sse::new(messages.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default());
    // nginx would otherwise hold messages back until its buffer is full.
    ([("x-accel-buffering", "no")], messages).into_response()
}

/// A stream whose messages each hold a `T` as JSON.
pub(super) fn describe<T: JsonSchema>(
    context: &mut GenContext,
    description: &str,
) -> openapi::Response {
    let json_schema = json_schema!({"properties": {
        "id": {"type": "string"},
        "data": {
            "type": "string",
            "contentMediaType": "application/json",
            "contentSchema": context.schema.subschema_for::<T>(),
        },
    }});
    let schema = Some(SchemaObject { json_schema, external_docs: None, example: None });
    let media_type = MediaType { schema, ..MediaType::default() };
    openapi::Response {
        description: description.into(),
        content: [("text/event-stream".into(), media_type)].into(),
        ..openapi::Response::default()
    }
}
