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
use futures::StreamExt;
use schemars::json_schema;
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
            Ok::<_, Infallible>(match event {
                Ok((position, event)) => {
                    message.id(position.to_string()).data(json!(event).to_string())
                }
                Err(error) => message.event("error").data(json!(Problem::from(error)).to_string()),
            })
        });
        let events = events.take_until(self.supervisor.stopping());
        // nginx would otherwise hold events back until its buffer is full.
        ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default()))
            .into_response()
    }
}

impl OperationOutput for EventStream {
    type Inner = Event;

    fn operation_response(
        context: &mut GenContext,
        _: &mut Operation,
    ) -> Option<openapi::Response> {
        let json_schema = json_schema!({"properties": {
            "id": {"type": "string"},
            "data": {
                "type": "string",
                "contentMediaType": "application/json",
                "contentSchema": context.schema.subschema_for::<Event>(),
            },
        }});
        let schema = Some(SchemaObject { json_schema, external_docs: None, example: None });
        let media_type = MediaType { schema, ..MediaType::default() };
        Some(openapi::Response {
            description: "One message for each event.".into(),
            content: [("text/event-stream".into(), media_type)].into(),
            ..openapi::Response::default()
        })
    }
}
