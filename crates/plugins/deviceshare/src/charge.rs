//! What a pod's cards cost its queue. A request counts memory and cores once, however many cards they are on.

use basalt_model::{Model, Resources, TaskId};
use basalt_session::Outbox;

use crate::ask::Ask;
use crate::card::{Card, CardModel};
use crate::node_cards::{Holding, Load};
use crate::plugin::DeviceShare;
use crate::settings::Protocol;

impl DeviceShare {
    pub(crate) fn charge_queues(&mut self, model: &Model, out: &mut Outbox) {
        let uncharged = std::mem::take(&mut self.uncharged);
        if self.settings.protocol != Some(Protocol::Vgpu) {
            return;
        }
        for id in uncharged {
            let (Some(asker), task) = (self.pods.get(&id), &model.tasks[id]) else { continue };
            let (memory, cores) = self.taken(model, id).unwrap_or_else(|| self.most_taken(&asker.ask));
            let amounts = [(&self.config.memory, memory), (&self.config.cores, cores)];
            let taken: Resources = amounts.iter().map(|(it, amount)| ((*it).clone(), i128::from(*amount))).collect();
            let extra = taken.beyond(task.request());
            let is_charged =
                |resource| task.charge().get(resource) - task.request().get(resource) == extra.get(resource);
            if !amounts.iter().all(|(resource, _)| is_charged(resource)) {
                out.surcharge(id, extra);
            }
        }
    }

    /// The memory and cores of a bound pod whose cards are known.
    fn taken(&self, model: &Model, id: TaskId) -> Option<(u64, u64)> {
        let task = &model.tasks[id];
        let node = self.nodes.get(&task.assigned.filter(|_| task.is_bound())?)?;
        let holder = node.holders.iter().find(|holder| holder.task == id)?;
        let Holding::Granted(grant) = &holder.holding else { return None };
        let recorded = sum(grant.shares.iter().map(|share| (share.memory, share.cores)));
        // A MIG instance is larger than its record says, and a card may have left the register.
        Some(recorded.max(sum(node.cards.iter().map(|card| holder.amounts_on(card)))))
    }

    /// A percentage of a card counts as that of the largest card which the pod could get, so that no limit is passed.
    fn most_taken(&self, ask: &Ask) -> (u64, u64) {
        let idle_card = |model: &CardModel| Card { id: "".into(), slots: 1, is_healthy: true, model: model.clone() };
        let cards: Vec<Card> =
            self.pools.models().flatten().filter(|it| ask.accepts_model(it)).map(idle_card).collect();
        sum(ask.needs.iter().map(|need| {
            let offers = cards.iter().filter_map(|card| Load::default().offer(card, need));
            let memory =
                offers.map(|slice| slice.memory).max().unwrap_or_else(|| need.memory_on(&CardModel::default()));
            (memory.saturating_mul(need.cards.into()), need.cores * u64::from(need.cards))
        }))
    }
}

fn sum(amounts: impl Iterator<Item = (u64, u64)>) -> (u64, u64) {
    amounts.fold((0, 0), |(memory, cores), each| (memory.saturating_add(each.0), cores.saturating_add(each.1)))
}
