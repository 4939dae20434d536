//! The OpenAPI document: what the handlers say of themselves, and what all of them have in common.

use truekeeper_client::{Event, Problem};
use utoipa::openapi::path::{Operation, ParameterBuilder, ParameterIn, Paths};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, Ref, RefOr, Required, ResponseBuilder, Schema};
use utoipa::{OpenApi, PartialSchema, ToSchema};

use super::problem;

/// Any bytes, as they are.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct RawBytes(#[expect(dead_code, reason = "only its schema is used")] Vec<u8>);

#[derive(OpenApi)]
#[openapi(
    info(title = "TrueKeeper", description = "The HTTP API that every node's sidecar serves."),
    components(schemas(Event, Problem))
)]
pub struct Document(utoipa::openapi::OpenApi);

/// The errors that any call can give, and any about znodes or sessions.
const OF_ALL: &[&str] = &["400", "401", "403", "502", "503"];
const OF_DATA: &[&str] = &["410", "413"];

fn meaning(status: &str) -> Option<&'static str> {
    Some(match status {
        "400" => "The request is malformed",
        "401" => "It needs credentials, or they are wrong",
        "403" => "This client may not do that",
        "404" => "The znode or its parent does not exist",
        "409" => "The state of the tree does not allow it",
        "410" => "The session has ended, or the history no longer has that timestamp",
        "413" => "The request is too large",
        "422" => "The answer would be too large",
        "502" => "The node and the sidecar do not understand each other",
        "503" => "The node does not serve now, or the sidecar is busy",
        "504" => "The write may or may not take effect",
        _ => return None,
    })
}

impl Document {
    pub fn new() -> Self {
        let mut document = Self::openapi();
        let basic = SecurityScheme::Http(Http::new(HttpAuthScheme::Basic));
        document.components.get_or_insert_default().add_security_scheme("basic", basic);
        Self(document)
    }

    pub fn add(&mut self, paths: Paths, schemas: Vec<(String, RefOr<Schema>)>) {
        self.0.components.get_or_insert_default().schemas.extend(schemas);
        for (path, mut item) in paths.paths {
            let operations = [&mut item.get, &mut item.put, &mut item.post, &mut item.delete];
            operations.into_iter().flatten().for_each(|operation| complete(operation, &path));
            self.0.paths.paths.insert(path, item);
        }
    }

    pub fn json(&self) -> String {
        self.0.to_json().expect("the document has string keys")
    }
}

fn complete(operation: &mut Operation, path: &str) {
    let is_data = operation.tags.iter().flatten().all(|tag| tag != "cluster");
    let parameter = |name, place, required, about| {
        let parameter = ParameterBuilder::new().name(name).parameter_in(place).required(required);
        parameter.description(Some(about)).schema(Some(String::schema()))
    };
    let parameters = operation.parameters.get_or_insert_default();
    if path.ends_with("{path}") {
        let about = "The znode's path without its first slash. Its other slashes need no escape.";
        let path = parameter("path", ParameterIn::Path, Required::True, about);
        parameters.push(path.example(Some("app".into())).build().into());
    }
    if is_data {
        let about = "A session's secret. The request is then its heartbeat. Ephemeral znodes, \
                     /v1/sessions/current and the writes of the recipes need it.";
        let session = parameter("TrueKeeper-Session", ParameterIn::Header, Required::False, about);
        parameters.push(session.build().into());
        let basic = SecurityRequirement::new("basic", Vec::<String>::new());
        operation.security = Some(vec![SecurityRequirement::default(), basic]);
    }
    let responses = &mut operation.responses.responses;
    let shared = OF_ALL.iter().chain(if is_data { OF_DATA } else { &[] });
    let statuses: Vec<_> = responses.keys().cloned().chain(shared.map(|&it| it.into())).collect();
    for status in statuses {
        let Some(meaning) = meaning(&status) else { continue };
        let content = Content::new(Some(Ref::from_schema_name(Problem::name())));
        let response = ResponseBuilder::new().description(meaning);
        responses.insert(status, response.content(problem::CONTENT_TYPE, content).into());
    }
}
