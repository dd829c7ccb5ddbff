use basalt_api::{CONFIG_MAP, Event};
use basalt_testkit::object;

use crate::*;

const GEOMETRIES: &str = "
  knownMigGeometries:
  - models: [A30, A100]
    allowedGeometries:
    - group: small
      geometries: [{name: 1g, memory: 4000, count: 4}]
    - group: mixed
      geometries: [{name: 2g, memory: 8000, count: 1}, {name: 1g, memory: 4000, count: 2}]
    - group: whole
      geometries: [{name: 4g, memory: 15800, count: 1}]
";

fn config(nvidia: &str) -> Manifest {
    let data = json!({"data": {"device-config.yaml": format!("nvidia:{nvidia}")}});
    object(CONFIG_MAP, "volcano-vgpu-device-config").namespace("kube-system").with(data)
}

fn mig_node() -> Manifest {
    card_node("n", 1).annotation(REGISTER, "n-0,7,16000,NVIDIA A30,true,mig:")
}

#[test]
fn a_card_keeps_its_geometry_until_it_is_empty() {
    let mut lab = cluster("", [mig_node(), config(GEOMETRIES)]);
    assert_eq!(card(&mut lab, fraction("a", 5000)), "n-0[mixed-0]");
    assert_eq!(card(&mut lab, fraction("b", 100)), "n-0[mixed-1]");
    lab.restart();
    assert_eq!(["c", "d"].map(|name| card(&mut lab, fraction(name, 100))), ["n-0[mixed-2]", ""]);
    for pod in ["d", "a", "b", "c"] {
        lab.delete(Kind::Pod, pod);
    }
    assert_eq!(card(&mut lab, pod("all").resource(NUMBER, 1)), "n-0[whole-0]");
}

#[test]
fn the_config_map_gives_the_unit_of_memory_and_the_names_of_resources() {
    let nvidia = format!("\n  gpuMemoryFactor: 10\n  resourceCountName: example.com/cards{GEOMETRIES}");
    let waiting = pod("p").resource("example.com/cards", 1).resource(MEMORY, 401);
    let mut lab = cluster("", [mig_node().resource("example.com/cards", 7), waiting, config(&nvidia)]);
    lab.settle();
    assert_eq!(annotation(&lab, "p", "volcano.sh/devices-to-allocate"), "n-0[mixed-0],NVIDIA,401,0:");
}

#[test]
fn a_model_with_no_geometry_is_shared_by_memory() {
    assert_eq!(card(&mut cluster("", [mig_node()]), fraction("p", 5000)), "n-0");
}

#[test]
fn mig_cards_wait_for_a_config_map_that_cannot_be_read() {
    let mut lab = cluster("", [mig_node(), config(" [")]);
    assert_eq!(card(&mut lab, fraction("p", 5000)), "");
    assert!(lab.warnings("volcano-vgpu-device-config")[0].contains("device-config.yaml"));
    lab.add(config(GEOMETRIES));
    run(&mut lab);
    assert_eq!(annotation(&lab, "p", RECORD), "n-0[mixed-0],NVIDIA,5000,0:");

    let mut lab = cluster("", [mig_node(), card_node("m", 1)]);
    lab.engine.apply(Event::Unlistable { kind: CONFIG_MAP, error: "forbidden".into() });
    assert_eq!(["a", "b"].map(|name| card(&mut lab, fraction(name, 16_000))), ["m-0", ""]);
}
