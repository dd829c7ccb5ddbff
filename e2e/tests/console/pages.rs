use std::process::Command;

use anyhow::{Result, ensure};
use basalt_e2e::kinds::POD;
use basalt_e2e::programs::KUBECTL;
use basalt_e2e::{output_of, text};
use serde_json::json;

use crate::browser::{Browser, ENTER, ESCAPE};
use crate::cluster::{Cluster, gpu_pod};

const PAGES: [&str; 6] = ["/", "/jobs", "/jobs/default/large", "/queues", "/map", "/what-if"];

#[test]
fn each_page_answers_its_question_and_nothing_is_written() -> Result<()> {
    let cluster = Cluster::start()?;
    let versions =
        || -> Result<Vec<_>> { Ok(cluster.api.list(POD)?.iter().map(|pod| pod["metadata"].clone()).collect()) };
    let before = versions()?;
    let (_console, address) = cluster.start_console()?;
    let browser = Browser::start(&cluster.plane, &address)?;

    browser.open("/")?;
    browser.expect_text("#use", "3 of 8")?;
    browser.expect_text("#idle strong", "5")?;
    browser.expect_text("#why-idle", "On closed nodes")?;

    browser.press("gj")?;
    browser.expect_text("[id='job/default/capped']", "queue small is at its capability")?;
    browser.press("/lar")?;
    browser.expect("location.search", "?q=lar")?;
    browser.expect_text("#total", "1")?;
    browser.press(&format!("{ESCAPE}j{ENTER}"))?;

    browser.expect_text("#place", "1 of 1")?;
    browser.expect_text("#start strong", "in ")?;
    browser.expect_text("#why", "n1 lacks nvidia.com/gpu 3")?;
    browser.expect_text("#cures", "Uncordon n2")?;
    browser.click("[data-copy]")?;
    browser.expect("getSelection().toString().startsWith('kubectl patch nodes/n2')", true)?;

    browser.press("gq")?;
    browser.expect_text("[id='Queue/default'] b", "3")?;

    browser.press("gm")?;
    browser.expect_text("[id='node/n2']", "cordoned")?;
    browser.click("[id='node/n1'] a")?;
    browser.expect_text("[id='pod/old']", "n1")?;

    browser.press("gw")?;
    browser.type_into("#count", "1")?;
    browser.click("#try")?;
    browser.expect_text("#sooner", "large")?;
    browser.type_into("#manifests", "kind: [")?;
    browser.click("#try")?;
    browser.expect_text("#result [role=alert]", "manifests")?;
    ensure!(versions()? == before, "a pod was written to");
    Ok(())
}

#[test]
fn every_page_fits_a_phone_in_the_dark_with_no_errors_and_no_secrets() -> Result<()> {
    let cluster = Cluster::start()?;
    let (_console, address) = cluster.start_console()?;
    let browser = Browser::start(&cluster.plane, &address)?;
    let is_dark = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128";
    browser.open("/")?;
    browser.expect(is_dark, false)?;
    browser.press("t")?;
    browser.narrow_to(360)?;
    for page in PAGES {
        browser.open(page)?;
        browser.expect("document.querySelector('[aria-busy]') === null", true)?;
        browser.expect(is_dark, true)?;
        browser.expect("document.documentElement.scrollWidth <= document.documentElement.clientWidth", true)?;
        browser.expect("document.documentElement.outerHTML.includes('SECRET')", false)?;
        let errors = browser.errors()?;
        ensure!(errors == json!([]), "{page}: {errors}");
    }
    Ok(())
}

#[test]
fn updates_keep_the_readers_place_and_a_copied_cure_works() -> Result<()> {
    let mut cluster = Cluster::start()?;
    cluster.api.create_each((0..60).map(|index| gpu_pod(&format!("filler-{index:02}"), 9)))?;
    let (mut console, address) = cluster.start_console()?;
    let browser = Browser::start(&cluster.plane, &address)?;

    browser.open("/jobs?sort=name")?;
    browser.evaluate(
        "(link => (link.focus(), getSelection().selectAllChildren(link)))(document.querySelector('[href$=filler-40]'))",
    )?;
    let place = "[document.activeElement.innerText, getSelection().toString(), Math.round(document.activeElement.getBoundingClientRect().top)]";
    let before = browser.evaluate(place)?;
    ensure!(browser.evaluate("scrollY > 0")? == true && before[1] == "default/filler-40", "{before}");
    cluster.api.create(&gpu_pod("above", 9))?;
    browser.expect_text("#list", "above")?;
    browser.expect(place, before)?;

    let evicted =
        json!({"type": "DisruptionTarget", "status": "True", "reason": "Test", "message": "<b>urgent</b> took it"});
    cluster.api.create(&gpu_pod("large-1", 4).in_group("large"))?;
    cluster.api.patch_status(POD, "large-1", json!({"conditions": [evicted]}))?;
    cluster.api.delete(POD, "large-1")?;
    browser.open("/jobs/default/large")?;
    browser.expect("document.getElementById('pod/large-1') === null", true)?;
    browser.expect_text("#evictions", "<b>urgent</b> took it")?;

    browser.open("/jobs/default/capped")?;
    browser.expect_text("#cures code", "kubectl patch queues")?;
    let cure = browser.evaluate("document.querySelector('#cures code').textContent")?;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("kubectl() {{ \"$KUBECTL\" \"$@\"; }}\n{}", text(&cure, ""))]);
    output_of(shell.env("KUBECTL", KUBECTL.path()?).env("KUBECONFIG", &cluster.plane.kubeconfig))?;
    browser.expect_text("#why", "Can start now")?;

    cluster.plane.kill_api_server();
    browser.expect_text("#notices", "API server does not answer")?;
    console.kill();
    browser.expect("document.getElementById('offline').hidden", false)?;
    browser.expect_text("h1", "capped")
}
