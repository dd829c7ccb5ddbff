//! The JSON API, which docs/console.md describes.

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use basalt_api::Text;
use basalt_views::UsageReport;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::app::App;
use crate::job_list::JobQuery;
use crate::paging::Paged;
use crate::refusal::{Refusal, fields};
use crate::trials::request_body;

const DEFAULT_LIMIT: usize = 1_000;
const HIGHEST_LIMIT: usize = 10_000;

type Reply = Result<Response, Refusal>;

pub(crate) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/overview", get(overview))
        .route("/jobs", get(jobs))
        .route("/jobs/{namespace}/{name}", get(job))
        .route("/jobs/{namespace}/{name}/explanation", get(explanation))
        .route("/queues", get(queues))
        .route("/usage", get(usage))
        .route("/topology", get(topology))
        .route("/nodes", get(nodes))
        .route("/what-if", post(what_if))
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "the API has no such route"))
}

fn reply(body: &impl Serialize) -> Reply {
    let text =
        serde_json::to_string(body).map_err(|it| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, it.to_string()))?;
    Ok(([(CONTENT_TYPE, "application/json")], text).into_response())
}

fn limit(asked: Option<usize>) -> Result<usize, Refusal> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ ..=HIGHEST_LIMIT => Ok(limit),
        _ => Err(Refusal::bad_request(format!("the limit may be at most {HIGHEST_LIMIT}"))),
    }
}

async fn overview(State(app): State<Arc<App>>) -> Reply {
    let scene = app.stage.scene()?;
    let picture = &scene.picture;
    let mut body = json!(picture.summary);
    body["policy"] = picture.situation.policy.origin.as_str().into();
    body["warnings"] = app.stage.failure().into_iter().chain(picture.warnings.iter().cloned()).collect();
    body["hasForecast"] = scene.forecast.is_some().into();
    reply(&body)
}

async fn jobs(State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Reply {
    let query: JobQuery = fields(query.as_deref())?;
    reply(&query.run(&app.stage.scene()?, limit(query.limit)?))
}

async fn job(State(app): State<Arc<App>>, Path((namespace, name)): Path<(String, String)>) -> Reply {
    let scene = app.stage.scene()?;
    let job = scene.completed(scene.picture.job(&namespace, &name)?);
    let mut body = json!(job);
    (body["pods"], body["evictions"]) = (json!(job.pods), json!(job.evictions));
    reply(&body)
}

async fn explanation(State(app): State<Arc<App>>, Path((namespace, name)): Path<(String, String)>) -> Reply {
    let picture = app.stage.scene()?.picture;
    reply(&app.trials.explain(&picture.situation, picture.job(&namespace, &name)?).await?)
}

async fn queues(State(app): State<Arc<App>>) -> Reply {
    let picture = app.stage.scene()?.picture;
    picture.require_whole()?;
    let views = &picture.outlook.views;
    reply(&json!({"queues": views.queues, "quotas": views.quotas, "budgets": views.budgets}))
}

async fn usage(State(app): State<Arc<App>>) -> Reply {
    match &app.stage.scene()?.picture.spending {
        Ok(Some(spending)) => reply(&spending.report),
        Ok(None) => reply(&UsageReport::default()),
        Err(refusal) => Err(refusal.clone()),
    }
}

async fn topology(State(app): State<Arc<App>>) -> Reply {
    let picture = app.stage.scene()?.picture;
    picture.require_whole()?;
    reply(&json!({"topology": picture.outlook.views.topology}))
}

#[derive(Deserialize)]
struct NodeQuery {
    domain: Option<Text>,
    offset: Option<usize>,
    limit: Option<usize>,
}

async fn nodes(State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Reply {
    let (query, picture): (NodeQuery, _) = (fields(query.as_deref())?, app.stage.scene()?.picture);
    picture.require_whole()?;
    let nodes = picture.outlook.nodes.iter().filter(|node| query.domain.is_none() || node.domain == query.domain);
    reply(&Paged::of(nodes.collect::<Vec<_>>(), query.offset.unwrap_or(0), limit(query.limit)?))
}

async fn what_if(State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>) -> Reply {
    let proposal = serde_json::from_slice(&request_body(body)?)
        .map_err(|error| Refusal::bad_request(format!("the request cannot be read: {error}")))?;
    reply(&app.trials.what_if(&app.stage.scene()?.picture.situation, proposal).await?)
}
