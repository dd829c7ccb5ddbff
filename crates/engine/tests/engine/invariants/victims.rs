//! The victim search, against trying every set of victims.

use basalt_testkit::*;
use fastrand::Rng;
use serde_json::json;

use super::*;

const CLAIMANT_PRIORITY: i32 = 5;

#[derive(Debug)]
struct Tenant {
    minimum: usize,
    priority: i32,
    is_budgeted: bool,
}

#[derive(Debug)]
struct Running {
    job: usize,
    node: usize,
    cpu: u32,
    is_protected: bool,
}

/// A full cluster, and a gang of one shape that wants in. Sets of victims are bit masks over `pods`.
#[derive(Debug)]
struct Case {
    nodes: Vec<u32>,
    jobs: Vec<Tenant>,
    pods: Vec<Running>,
    budget: usize,
    whole_gangs: bool,
    /// For reclaim, the CPUs that the victims' queue deserves.
    share: Option<u32>,
    claim: (u32, u32),
}

impl Case {
    fn random(rng: &mut Rng) -> Self {
        let nodes: Vec<u32> = (0..rng.u8(1..4)).map(|_| rng.u32(3..8)).collect();
        let mut pods = Vec::new();
        for (node, size) in nodes.iter().enumerate() {
            let mut free = *size;
            while free > 0 && pods.len() < 9 && rng.u8(..12) > 0 {
                let cpu = rng.u32(1..=free.min(3));
                pods.push(Running { job: rng.usize(..4), node, cpu, is_protected: rng.u8(..10) == 0 });
                free -= cpu;
            }
        }
        let tenant = |job| {
            let size = pods.iter().filter(|pod| pod.job == job).count().max(1);
            Tenant {
                minimum: rng.usize(1..=size),
                priority: rng.choice([1, 1, 2, 3, 5, 9]).unwrap(),
                is_budgeted: rng.u8(..3) == 0,
            }
        };
        let jobs = (0..4).map(tenant).collect();
        let (budget, whole_gangs, share) = (rng.usize(..3), rng.u8(..4) > 0, rng.bool().then(|| rng.u32(1..10)));
        Self { nodes, jobs, pods, budget, whole_gangs, share, claim: (rng.u32(1..4), rng.u32(1..5)) }
    }

    fn run(&self, settings: Settings) -> Lab {
        let action = if self.share.is_some() { "reclaim" } else { "preempt" };
        let arguments =
            format!("configurations: [{{name: {action}, arguments: {{allowWholeBundle: {}}}}}]", self.whole_gangs);
        let mut lab =
            Lab::with_settings(&(policy(&format!("allocate, {action}"), &["capacity", "pdb"]) + &arguments), settings);
        lab.recreate = true;
        self.nodes.iter().enumerate().for_each(|(index, size)| lab.add(node(&format!("n{index}")).cpu(size)));
        lab.add(queue("theirs").spec(json!({"deserved": {"cpu": self.share.unwrap_or(0)}})));
        lab.add(queue("ours").spec(json!({"deserved": {"cpu": 100}})));
        let budget = json!({"spec": {"selector": {"matchLabels": {"budgeted": "true"}}}, "status": {"disruptionsAllowed": self.budget}});
        lab.add(object(Kind::PodDisruptionBudget, "budget").with(budget));
        for (index, job) in self.jobs.iter().enumerate() {
            let tenant = group(&format!("job{index}"), job.minimum as u32).queue("theirs").priority(job.priority);
            lab.add(tenant);
        }
        for (index, running) in self.pods.iter().enumerate() {
            let member = pod(&format!("p{index}"))
                .cpu(running.cpu)
                .group(&format!("job{}", running.job))
                .on(&format!("n{}", running.node));
            let member = member
                .label("budgeted", &self.jobs[running.job].is_budgeted.to_string())
                .spec(json!({"preemptionPolicy": "Never"}));
            lab.add(member.annotation("volcano.sh/preemptable", &(!running.is_protected).to_string()));
        }
        let claimant = group("claimant", self.claim.0).queue(if self.share.is_some() { "ours" } else { "theirs" });
        lab.job(claimant.priority(CLAIMANT_PRIORITY), self.claim.0 as usize, pod("").cpu(self.claim.1));
        lab.advance(30);
        lab
    }

    fn members(&self, set: u32) -> impl Iterator<Item = &Running> + Clone {
        self.pods.iter().enumerate().filter(move |(bit, _)| set >> bit & 1 == 1).map(|(_, pod)| pod)
    }

    fn of_job(&self, job: usize) -> u32 {
        self.pods.iter().enumerate().filter(|(_, pod)| pod.job == job).map(|(bit, _)| 1 << bit).sum()
    }

    fn fits_without(&self, set: u32) -> bool {
        let free = |(node, size): (usize, &u32)| {
            size - self.members(!set).filter(|pod| pod.node == node).map(|pod| pod.cpu).sum::<u32>()
        };
        self.nodes.iter().enumerate().map(|node| free(node) / self.claim.1).sum::<u32>() >= self.claim.0
    }

    /// What can go in one step: a surplus pod, or the rest of a job.
    fn steps(&self, gone: u32) -> Vec<u32> {
        let steps = (0..self.pods.len()).filter(|bit| gone >> bit & 1 == 0).filter_map(|bit| {
            let left = self.of_job(self.pods[bit].job) & !gone;
            let is_surplus = left.count_ones() as usize > self.jobs[self.pods[bit].job].minimum;
            if is_surplus { Some(1 << bit) } else { (self.whole_gangs || left.count_ones() == 1).then_some(left) }
        });
        steps.collect()
    }

    /// Every set that some order of lawful steps leads to.
    fn lawful_sets(&self) -> Vec<u32> {
        let mut sets = vec![0];
        let mut next = 0;
        while let Some(&gone) = sets.get(next) {
            next += 1;
            let held: u32 = self.members(!gone).map(|pod| pod.cpu).sum();
            for step in self.steps(gone).into_iter().filter(|_| self.share.is_none_or(|share| held > share)) {
                let may_go = |pod: &Running| {
                    !pod.is_protected && (self.share.is_some() || self.jobs[pod.job].priority < CLAIMANT_PRIORITY)
                };
                let spent = self.members(gone | step).filter(|pod| self.jobs[pod.job].is_budgeted).count();
                if self.members(step).all(may_go) && spent <= self.budget && !sets.contains(&(gone | step)) {
                    sets.push(gone | step);
                }
            }
        }
        sets
    }
}

/// Invariant 12 costs no victim.
#[test]
fn a_search_in_slices_takes_the_same_victims() {
    for_seeds(200, |rng| {
        let case = Case::random(rng);
        let [whole, sliced] = [Settings::default(), slicing_finely()].map(|settings| {
            let mut lab = case.run(settings);
            lab.evicted.sort();
            (lab.bound("claimant"), lab.evicted)
        });
        assert_eq!(whole, sliced, "{case:?}");
    });
}

/// Invariants 3, 4 and 5, with the victims submitted again.
#[test]
fn every_owed_eviction_happens_and_no_other() {
    let (mut evicting, mut refusing) = (0, 0);
    for_seeds(500, |rng| {
        let case = Case::random(rng);
        let (lab, lawful) = (case.run(Settings::default()), case.lawful_sets());
        let gone: u32 = lab
            .evicted
            .iter()
            .map(|name| 1 << name[1..].parse::<u32>().expect("only the first pods are evicted"))
            .sum();
        let is_owed = lawful.iter().any(|set| case.fits_without(*set));
        assert_eq!(lab.bound("claimant"), if is_owed { case.claim.0 as usize } else { 0 }, "{case:?} evicted {gone:b}");
        assert!(lawful.contains(&gone) && (is_owed || gone == 0), "{case:?} evicted {gone:b}");
        let singles = (0..case.pods.len()).map(|bit| 1 << bit);
        for back in singles.chain((0..4).map(|job| case.of_job(job))).map(|unit| unit & gone).filter(|back| *back != 0)
        {
            assert!(
                !(lawful.contains(&(gone & !back)) && case.fits_without(gone & !back)),
                "{case:?} evicted {gone:b}, of which {back:b} in vain"
            );
        }
        evicting += u32::from(gone != 0);
        refusing += u32::from(!is_owed);
    });
    assert!(evicting > 0 && refusing > 0);
}
