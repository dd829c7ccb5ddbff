//! What stands round every page, and what stands in for one that cannot be shown.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::parts::{clock, sentence};
use crate::refusal::Refusal;
use crate::scene::{Origin, Scene, Stage};

const MOST_WARNINGS: usize = 5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Overview,
    Jobs,
    Queues,
    Map,
    WhatIf,
    Elsewhere,
}

/// Each with its address, its name and the key that follows `g`.
const SECTIONS: [(Section, &str, &str, &str); 5] = [
    (Section::Overview, "/", "Overview", "o"),
    (Section::Jobs, "/jobs", "Jobs", "j"),
    (Section::Queues, "/queues", "Queues", "q"),
    (Section::Map, "/map", "Map", "m"),
    (Section::WhatIf, "/what-if", "What if", "w"),
];

pub(super) fn respond(
    stage: &Stage,
    section: Section,
    title: &str,
    render: impl FnOnce(&Scene) -> Result<Markup, Refusal>,
) -> Response {
    let scene = stage.scene();
    let (status, content) = match scene.as_ref().map_err(Refusal::clone).and_then(render) {
        Ok(content) => (StatusCode::OK, content),
        Err(refusal) => (refusal.status, stand_in(&refusal)),
    };
    let scene = scene.ok();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · basalt" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                script src="/console.js" {}
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                (header(stage.origin, scene.as_ref(), section))
                p #offline .notice.bad role="alert" hidden { "The console does not answer. This is the last that it said." }
                div #notices { @if let Some(scene) = &scene { (notices(stage, scene)) } }
                main #main tabindex="-1" { (content) }
                footer #basis { @if let Some(scene) = &scene { (basis(scene)) } }
                (keys())
            }
        }
    };
    (status, Html(page.into_string())).into_response()
}

fn header(origin: Origin, scene: Option<&Scene>, current: Section) -> Markup {
    html! {
        header.top {
            a.brand href="/" { img src="/icon.svg" alt=""; "basalt" }
            nav aria-label="Pages" {
                @for (section, address, name, key) in SECTIONS {
                    a href=(address) data-key=(key) aria-current=[(section == current).then_some("page")] { (name) }
                }
            }
            span #status {
                @match (scene, origin) {
                    (None, _) => "Starting",
                    (Some(scene), Origin::Cluster) => { span.dot {} "As of " (clock(scene.picture.outlook.now)) }
                    (Some(scene), Origin::Files) => { "Snapshot of " (clock(scene.picture.outlook.now)) }
                }
            }
            button.quiet #theme type="button" title="Switch between light and dark (t)" { "Theme" }
            button.quiet #help type="button" title="Show the keys (?)" { "Keys" }
        }
    }
}

fn notices(stage: &Stage, scene: &Scene) -> Markup {
    let warnings = &scene.picture.warnings;
    html! {
        @if let Some(failure) = stage.failure() {
            p.notice.bad role="alert" { "This picture is out of date: " (failure) }
        }
        @for warning in warnings.iter().take(MOST_WARNINGS) { p.notice { (sentence(warning)) } }
        @if warnings.len() > MOST_WARNINGS {
            p.notice { a href="/api/v1/overview" { (warnings.len() - MOST_WARNINGS) " more warnings" } }
        }
    }
}

fn basis(scene: &Scene) -> Markup {
    html! {
        @if scene.picture.is_whole() { "Worked out under " (scene.picture.situation.policy.origin) ". " }
        "The console changes nothing in the cluster."
    }
}

fn stand_in(refusal: &Refusal) -> Markup {
    let is_loading = refusal.status == StatusCode::SERVICE_UNAVAILABLE;
    let heading = match refusal.status {
        _ if is_loading => "Loading",
        StatusCode::NOT_FOUND => "Not found",
        StatusCode::FORBIDDEN => "Not visible to you",
        StatusCode::BAD_REQUEST => "This address is not valid",
        _ => "This cannot be shown",
    };
    html! {
        section.standin #standin aria-busy=[is_loading.then_some("true")] {
            h1 { (heading) }
            p { (sentence(&refusal.message)) }
            @if !is_loading { p { a href="/jobs" { "See all jobs" } } }
        }
    }
}

fn keys() -> Markup {
    html! {
        dialog #keys aria-labelledby="keys-title" {
            h2 #keys-title { "Keys" }
            dl.facts {
                @for (_, _, name, key) in SECTIONS { dt { kbd { "g" } " " kbd { (key) } } dd { (name) } }
                dt { kbd { "/" } } dd { "Search the jobs" }
                dt { kbd { "j" } " " kbd { "k" } } dd { "Next and previous row" }
                dt { kbd { "Enter" } } dd { "Open the row" }
                dt { kbd { "t" } } dd { "Light or dark" }
            }
            form method="dialog" { button { "Close" } }
        }
    }
}
