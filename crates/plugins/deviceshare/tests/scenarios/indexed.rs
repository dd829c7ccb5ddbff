use crate::*;

const GPU_MEMORY: &str = "volcano.sh/gpu-memory";
const GPU_NUMBER: &str = "volcano.sh/gpu-number";

/// One node with three cards of 1000 MiB, of which the second is sick.
fn indexed(switch: &str) -> Lab {
    let mut lab =
        Lab::new(&policy(EVICT, &[&format!("{{name: deviceshare, arguments: {{deviceshare.{switch}: true}}}}")]));
    let node = node("n").cpu(64).resource(GPU_MEMORY, 2000).resource(GPU_NUMBER, 2);
    let capacity = json!({"status": {"capacity": {GPU_MEMORY: 3000, GPU_NUMBER: 3}}});
    lab.add(node.with(capacity).annotation("volcano.sh/gpu-unhealthy-ids", "1"));
    lab
}

fn index(lab: &mut Lab, name: &str, resource: &str, amount: u32) -> String {
    lab.add(pod(name).resource(resource, amount));
    lab.settle();
    annotation(lab, name, "volcano.sh/gpu-index").to_owned()
}

#[test]
fn memory_goes_to_the_first_healthy_card_with_room() {
    let mut lab = indexed("GPUSharingEnable");
    assert_eq!(["a", "b"].map(|name| index(&mut lab, name, GPU_MEMORY, 600)), ["0", "2"]);
    assert_eq!(annotation(&lab, "a", "volcano.sh/predicate-time"), format!("{}000000", lab.now.millis()));
    lab.restart();
    assert_eq!([index(&mut lab, "c", GPU_MEMORY, 500), index(&mut lab, "d", GPU_MEMORY, 400)], ["", "0"]);
}

#[test]
fn a_number_takes_idle_cards() {
    let mut lab = indexed("GPUNumberEnable");
    assert_eq!(index(&mut lab, "both", GPU_NUMBER, 2), "0,2");
    lab.finish("both");
    assert_eq!(index(&mut lab, "a", GPU_NUMBER, 1), "0");
    lab.restart();
    assert_eq!(index(&mut lab, "b", GPU_NUMBER, 1), "2");
}
