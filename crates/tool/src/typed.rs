//! Makes a [`Tool`] of an async function, with the schema derived from its argument's type.

use std::marker::PhantomData;

use async_trait::async_trait;
use schemars::{JsonSchema, generate::SchemaSettings, transform::RecursiveTransform};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use taskloom_protocol::{Effect, ToolError, ToolSpec};

use crate::{IntoOutput, Output, Tool, ToolContext};

/// Makes a tool of an async function.
///
/// The schema is derived from `A`, whose fields' doc comments the model reads; a tool without
/// arguments takes `()`. The function's value goes to the model as JSON, or as plain text if it is
/// a string. To give citations, data or doubts, it returns an [`Output`].
pub fn tool<A, R, F, Fut>(
    name: impl Into<String>,
    description: impl Into<String>,
    effect: Effect,
    function: F,
) -> impl Tool + 'static
where
    A: DeserializeOwned + JsonSchema + 'static,
    R: IntoOutput,
    F: Fn(A) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<R, ToolError>> + Send,
{
    let spec = ToolSpec::new(name, description, parameters::<A>(), effect);
    Typed { spec, function, arguments: PhantomData }
}

struct Typed<A, F> {
    spec: ToolSpec,
    function: F,
    arguments: PhantomData<fn(A)>,
}

#[async_trait]
impl<A, R, F, Fut> Tool for Typed<A, F>
where
    A: DeserializeOwned,
    R: IntoOutput,
    F: Fn(A) -> Fut + Send + Sync,
    Fut: Future<Output = Result<R, ToolError>> + Send,
{
    fn spec(&self) -> ToolSpec {
        self.spec.clone()
    }

    async fn call(&self, arguments: Value, context: &ToolContext) -> Result<String, ToolError> {
        Ok(self.output(arguments, context).await?.text)
    }

    async fn output(&self, arguments: Value, _: &ToolContext) -> Result<Output, ToolError> {
        let work = (self.function)(parse(&arguments)?);
        work.await?.into_output()
    }
}

/// Reads arguments that have met the schema of `A`.
pub fn parse<A: DeserializeOwned>(arguments: &Value) -> Result<A, ToolError> {
    from_json(arguments)
        .or_else(|error| serde_json::from_value(Value::Null).map_err(|_| error))
        .map_err(|error| format!("the arguments are not valid: {error}").into())
}

/// Reads `value` as JSON Schema sees it.
pub fn from_json<A: DeserializeOwned>(value: &Value) -> Result<A, serde_json::Error> {
    A::deserialize(value).or_else(|_| {
        let mut value = value.clone();
        make_whole_numbers_integers(&mut value);
        A::deserialize(value)
    })
}

/// JSON Schema counts `2.0` as an integer, and serde does not.
fn make_whole_numbers_integers(value: &mut Value) {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        _ => {
            let whole = value.as_f64().filter(|n| n.fract() == 0.0 && n.abs() < LARGEST_EXACT);
            if let Some(whole) = whole {
                *value = json!(whole as i64);
            }
        }
    }
}

/// The schema of `A`, without the keywords that cost tokens and tell a model nothing.
pub fn parameters<A: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.meta_schema = None;
        settings.inline_subschemas = true;
    });
    let generator = settings.with_transform(RecursiveTransform(compact)).into_generator();
    let mut schema = generator.into_root_schema_for::<A>();
    schema.remove("description");
    if schema.get("type").is_none_or(|kind| kind == "null") {
        schema.insert("type".into(), json!("object"));
    }
    schema.to_value()
}

fn compact(schema: &mut schemars::Schema) {
    schema.remove("title");
    schema.remove("format");
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for (name, property) in properties {
        // The gate drops a null that is given for an optional field, so the type need not list it.
        let null_means_absent = required.iter().all(|required| required != name)
            && property["default"].is_null()
            && property["enum"].is_null();
        if null_means_absent
            && let Some([kind, null]) = property["type"].as_array().map(Vec::as_slice)
            && null == "null"
        {
            property["type"] = kind.clone();
        }
    }
}
