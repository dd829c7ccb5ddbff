//! The pages. They work without scripts; console.js adds live updates and keys.

mod frame;
mod job;
mod jobs;
mod map;
mod overview;
mod parts;
mod queues;
mod spending;
mod what_if;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{Path, RawQuery, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use axum::routing::get;
use frame::{Section, respond};

use crate::app::App;
use crate::refusal::{Refusal, fields};
use crate::trials::request_body;

const ASSETS: [(&str, &str, &str); 3] = [
    ("/console.css", "text/css; charset=utf-8", include_str!("../../assets/console.css")),
    ("/console.js", "text/javascript; charset=utf-8", include_str!("../../assets/console.js")),
    ("/icon.svg", "image/svg+xml", include_str!("../../assets/icon.svg")),
];

pub(crate) fn routes() -> Router<Arc<App>> {
    let mut router = Router::new()
        .route("/", get(show_overview))
        .route("/jobs", get(show_jobs))
        .route("/jobs/{namespace}/{name}", get(show_job))
        .route("/queues", get(show_queues))
        .route("/map", get(show_map))
        .route("/what-if", get(show_what_if).post(try_what_if))
        .fallback(show_nothing);
    for (path, content_type, text) in ASSETS {
        router = router.route(path, get(async move || ([(CONTENT_TYPE, content_type)], text)));
    }
    router
}

async fn show_overview(State(app): State<Arc<App>>) -> Response {
    respond(&app.stage, Section::Overview, "Overview", |scene| Ok(overview::page(scene, &app.stage)))
}

async fn show_jobs(State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Response {
    respond(&app.stage, Section::Jobs, "Jobs", |scene| Ok(jobs::page(scene, &fields(query.as_deref())?)))
}

async fn show_job(
    State(app): State<Arc<App>>,
    Path((namespace, name)): Path<(String, String)>,
    RawQuery(query): RawQuery,
) -> Response {
    respond(&app.stage, Section::Jobs, &name, |scene| {
        Ok(job::page(scene, &app.trials, scene.picture.job(&namespace, &name)?, &fields(query.as_deref())?))
    })
}

async fn show_queues(State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Response {
    respond(&app.stage, Section::Queues, "Queues", |scene| {
        scene.picture.require_whole()?;
        Ok(queues::page(&scene.picture, &fields(query.as_deref())?))
    })
}

async fn show_map(State(app): State<Arc<App>>, RawQuery(query): RawQuery) -> Response {
    respond(&app.stage, Section::Map, "Map", |scene| {
        scene.picture.require_whole()?;
        Ok(map::page(&scene.picture, &fields(query.as_deref())?))
    })
}

async fn show_what_if(State(app): State<Arc<App>>) -> Response {
    respond(&app.stage, Section::WhatIf, "What if", |scene| {
        scene.picture.require_whole()?;
        Ok(what_if::page(&scene.picture, &what_if::Form::default(), None))
    })
}

async fn try_what_if(State(app): State<Arc<App>>, body: Result<Bytes, BytesRejection>) -> Response {
    let mut form = what_if::Form::default();
    let outcome = async {
        form = fields(Some(&String::from_utf8_lossy(&request_body(body)?)))?;
        let situation = app.stage.scene()?.picture.situation.clone();
        app.trials.what_if(&situation, form.proposal(&situation)?).await
    };
    let outcome = outcome.await;
    let mut response = respond(&app.stage, Section::WhatIf, "What if", |scene| {
        Ok(what_if::page(&scene.picture, &form, Some(&outcome)))
    });
    if let Err(refusal) = outcome {
        *response.status_mut() = refusal.status;
    }
    response
}

async fn show_nothing(State(app): State<Arc<App>>) -> Response {
    let refusal = Refusal::new(StatusCode::NOT_FOUND, "there is no such page");
    respond(&app.stage, Section::Elsewhere, "Not found", |_| Err(refusal))
}
