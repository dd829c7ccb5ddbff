//! Headless Chromium, through the few WebDriver commands that the tests need.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use basalt_e2e::{ControlPlane, Json, Process, eventually, free_address, http_get, text};
use serde_json::json;

pub(crate) const ENTER: &str = "\u{e007}";
pub(crate) const ESCAPE: &str = "\u{e00c}";

pub(crate) struct Browser {
    /// The URL under which commands are sent.
    session: String,
    /// The URL of the site under test.
    site: String,
    agent: ureq::Agent,
    _driver: Process,
}

impl Browser {
    pub(crate) fn start(plane: &ControlPlane, site_address: &str) -> Result<Self> {
        let address = free_address()?;
        let (_, port) = address.rsplit_once(':').context("an address has a port")?;
        let mut driver = plane
            .spawn("chromedriver", Command::new("chromedriver").arg(format!("--port={port}")))
            .context("these tests need Chromium and its driver: apt-get install chromium chromium-driver")?;
        driver.wait_until(|| http_get(&address, "/status", &[]))?;
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let (session, site) = (format!("http://{address}/session"), format!("http://{site_address}"));
        let mut browser = Self { session, site, agent, _driver: driver };
        let arguments = [
            "--headless",
            // Containers that run as root have no sandbox to give.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1280,800",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            // The browser ends with the driver when a pipe ties them.
            "--remote-debugging-pipe",
        ];
        let wanted = json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let created = browser.send("", json!({"capabilities": {"alwaysMatch": wanted}}))?;
        browser.session += &format!("/{}", text(&created, "/sessionId"));
        Ok(browser)
    }

    fn send(&self, command: &str, body: Json) -> Result<Json> {
        let request = self.agent.post(format!("{}{command}", self.session)).content_type("application/json");
        let mut response = request.send(body.to_string())?;
        let mut reply: Json = serde_json::from_str(&response.body_mut().read_to_string()?)?;
        ensure!(response.status().is_success(), "{command} {body}: {}", reply["value"]["message"]);
        Ok(reply["value"].take())
    }

    pub(crate) fn open(&self, path: &str) -> Result<()> {
        self.send("/url", json!({"url": format!("{}{path}", self.site)})).map(drop)
    }

    pub(crate) fn evaluate(&self, expression: &str) -> Result<Json> {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until a JavaScript expression has the value.
    pub(crate) fn expect(&self, expression: &str, wanted: impl Into<Json>) -> Result<()> {
        let wanted = wanted.into();
        eventually(|| {
            let value = self.evaluate(expression)?;
            ensure!(value == wanted, "expected {expression} to be {wanted}, saw {value}");
            Ok(())
        })
    }

    /// Waits until the element shows the words.
    pub(crate) fn expect_text(&self, selector: &str, words: &str) -> Result<()> {
        eventually(|| {
            let shown = self.evaluate(&format!("document.querySelector({}).innerText", json!(selector)))?;
            ensure!(text(&shown, "").contains(words), "expected {words:?} in {selector}, saw {shown}");
            Ok(())
        })
    }

    fn element(&self, selector: &str) -> Result<String> {
        let found = eventually(|| self.send("/element", json!({"using": "css selector", "value": selector})))?;
        let id = found.as_object().and_then(|found| found.values().next()?.as_str()).context("an element has an id")?;
        Ok(format!("/element/{id}"))
    }

    pub(crate) fn click(&self, selector: &str) -> Result<()> {
        self.send(&format!("{}/click", self.element(selector)?), json!({})).map(drop)
    }

    pub(crate) fn type_into(&self, selector: &str, words: &str) -> Result<()> {
        self.send(&format!("{}/value", self.element(selector)?), json!({"text": words})).map(drop)
    }

    /// Presses each key in turn, wherever the focus is.
    pub(crate) fn press(&self, keys: &str) -> Result<()> {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Json>()});
        self.send("/actions", json!({"actions": [keyboard]})).map(drop)
    }

    pub(crate) fn narrow_to(&self, width: u32) -> Result<()> {
        let metrics = json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.send("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics}))
            .map(drop)
    }

    /// Scripts that failed, requests that failed and what the content security policy blocked, since the last call.
    pub(crate) fn errors(&self) -> Result<Json> {
        self.send("/se/log", json!({"type": "browser"}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // The driver is killed next, whatever comes of this.
        let _ = self.agent.delete(&self.session).call();
    }
}
