//! The dashboards, the alert rules and the metrics reference, against a real Prometheus that scrapes a busy basalt.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use basalt_e2e::kinds::{ADMISSION_BINDING, ADMISSION_POLICY, POD};
use basalt_e2e::manifests::pod;
use basalt_e2e::{
    Json, Manifest, Process, Refusal, eventually, free_address, http_get, in_repository, items, programs, text,
};
use regex::Regex;
use serde_json::json;

use crate::lab::{Lab, scenario};
use crate::tour;

const RULES: &str = "config/alerts.yaml";

#[test]
fn every_panel_has_data_and_every_rule_evaluates() -> Result<()> {
    scenario(|lab| {
        lab.install_crds()?;
        lab.start_controllers()?;
        lab.start_kubelet();
        let basalt = lab.start_basalt()?;
        let prometheus = Prometheus::start(lab, &basalt.metrics_address)?;
        // A rate needs a scrape from before the work.
        eventually(|| prometheus.check_data("basalt_leader == 1"))?;
        refuse_binds_of(lab, "refused")?;
        tour::take(lab)?;
        // A quota's series begins with its first bind, so only the next one gives a rate.
        eventually(|| prometheus.check_data(r#"basalt_pod_start_seconds_count{quota!=""}"#))?;
        lab.api.create(&pod("second", 1).label("quota.scheduling.koordinator.sh/name", "research"))?;
        lab.api.create(&pod("refused", 1))?;
        eventually(|| lab.check_waits("refused", "SchedulerError", "not this one"))?;

        let queries = panel_queries()?;
        eventually(|| {
            let failed =
                queries.iter().filter_map(|query| Some(format!("{query}: {}", prometheus.check_data(query).err()?)));
            let failed: Vec<_> = failed.collect();
            ensure!(failed.is_empty(), "{}", failed.join("\n"));
            Ok(())
        })?;
        eventually(|| prometheus.check_rules())?;
        check_names(&basalt.metrics()?)
    })
}

/// Has the API server refuse a pod's binds, so that there are errors to count.
fn refuse_binds_of(lab: &Lab, pod: &str) -> Result<()> {
    let binds =
        json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]});
    let rule = json!({"expression": format!("request.name != '{pod}'"), "message": "not this one"});
    lab.api.create_each([
        Manifest::new(ADMISSION_POLICY, pod)
            .spec(json!({"matchConstraints": {"resourceRules": [binds]}, "validations": [rule]})),
        Manifest::new(ADMISSION_BINDING, pod).spec(json!({"policyName": pod, "validationActions": ["Deny"]})),
    ])?;
    // The server takes a moment to load a policy. Until then it answers that the pod does not exist.
    let binding = json!({"metadata": {"name": pod}, "target": {"name": "anywhere"}});
    eventually(|| Refusal::allow(422, lab.api.post(POD, pod, "binding", binding.clone())))
}

struct Prometheus {
    address: String,
    _process: Process,
}

impl Prometheus {
    fn start(lab: &Lab, target: &str) -> Result<Self> {
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [in_repository(RULES)],
            "scrape_configs": [{"job_name": "basalt", "static_configs": [{"targets": [target]}]}],
        });
        let address = free_address()?;
        let mut command = programs::PROMETHEUS.command()?;
        command.arg("--config.file").arg(lab.plane.write("prometheus.json", &config.to_string())?);
        command.arg("--storage.tsdb.path").arg(lab.plane.file("prometheus")).args(["--web.listen-address", &address]);
        let mut process = lab.plane.spawn("prometheus", &mut command)?;
        process.wait_until(|| http_get(&address, "/-/ready", &[]))?;
        Ok(Self { address, _process: process })
    }

    fn ask(&self, endpoint: &str, query: &[(&str, &str)]) -> Result<Json> {
        Ok(serde_json::from_str(&http_get(&self.address, &format!("/api/v1/{endpoint}"), query)?)?)
    }

    fn check_data(&self, query: &str) -> Result<()> {
        let answer = self.ask("query", &[("query", query)])?;
        ensure!(items(&answer, "/data/result").iter().any(|series| text(series, "/value/1") != "NaN"), "no data");
        Ok(())
    }

    fn check_rules(&self) -> Result<()> {
        let count = |groups: &[Json]| groups.iter().map(|group| items(group, "/rules").len()).sum::<usize>();
        let written: Json = serde_saphyr::from_str(&fs::read_to_string(in_repository(RULES))?)?;
        let answer = self.ask("rules", &[])?;
        let groups = items(&answer, "/data/groups");
        ensure!(count(groups) > 0 && count(groups) == count(items(&written, "/groups")), "loaded only {answer}");
        for rule in groups.iter().flat_map(|group| items(group, "/rules")) {
            ensure!(rule["health"] == "ok", "a rule does not evaluate: {rule}");
            ensure!(!text(rule, "/annotations/advice").is_empty(), "a rule gives no advice: {rule}");
        }
        Ok(())
    }
}

/// The query of every panel, with the values that Grafana's variables would have.
fn panel_queries() -> Result<Vec<String>> {
    let mut queries = Vec::new();
    for entry in fs::read_dir(in_repository("config/dashboards"))? {
        let file = entry?.path();
        let dashboard: Json = serde_json::from_str(&fs::read_to_string(&file)?)?;
        ensure!(!items(&dashboard, "/panels").is_empty(), "{} has no panel", file.display());
        for panel in items(&dashboard, "/panels") {
            ensure!(!items(panel, "/targets").is_empty(), "the panel {} has no query", panel["title"]);
            for target in items(panel, "/targets") {
                let query = target["expr"].as_str().context("a query has no expression")?;
                queries.push(query.replace("$__rate_interval", "10m").replace("$job", "basalt"));
            }
        }
    }
    Ok(queries)
}

/// A rule on a misspelt metric would evaluate, and never fire. And the reference must list what is exported.
fn check_names(page: &str) -> Result<()> {
    let pattern = Regex::new(r"\b(?:basalt|volcano|scheduler)_[a-z0-9_]+")?;
    let names_in = |file: &str| -> Result<BTreeSet<String>> {
        let content = fs::read_to_string(in_repository(file))?;
        Ok(pattern.find_iter(&content).map(|name| name.as_str().to_owned()).collect())
    };
    let exported = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let exported: BTreeSet<_> = exported.map(str::to_owned).collect();

    let series = page.lines().filter_map(|line| Some(pattern.find(line)?.as_str().to_owned())).collect();
    let in_rules = names_in(RULES)?;
    let unknown: Vec<_> = in_rules.difference(&series).collect();
    ensure!(unknown.is_empty(), "{RULES} uses metrics that are not exported: {unknown:?}");
    let mut documented = BTreeSet::new();
    for entry in fs::read_dir(in_repository("docs"))? {
        let file = format!("docs/{}", entry?.file_name().display());
        if file.ends_with(".md") {
            documented.extend(names_in(&file)?);
        }
    }
    let undocumented: Vec<_> = exported.difference(&documented).collect();
    ensure!(undocumented.is_empty(), "the manual lacks {undocumented:?}");
    Ok(())
}
