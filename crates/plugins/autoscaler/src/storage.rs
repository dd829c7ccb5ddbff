//! The open requests in the engine's store, so that a new leader goes on holding their nodes.

use basalt_api::Text;
use basalt_model::Model;
use basalt_session::{Outbox, Remember};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Autoscaler;
use crate::order::Order;

const VERSION: u32 = 1;
/// The store takes 256 KiB from a plugin. A request that is left out is deleted and made anew after a restart.
const MOST_BYTES: usize = 200 << 10;

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The API version of the job's group, and its name. Its namespace is the order's.
    job: (Text, Text),
    order: Order,
}

#[derive(Deserialize)]
struct Saved {
    version: u32,
    orders: Vec<Entry>,
}

impl Remember for Autoscaler {
    fn revision(&self) -> u64 {
        self.orders.revision
    }

    fn save(&self, model: &Model) -> Value {
        let (mut orders, mut bytes) = (Vec::new(), 0);
        for (job, order) in self.orders.open.iter().filter(|(_, order)| order.is_placed()) {
            let key = &model.jobs[*job].key;
            let entry = json!(Entry { job: (key.kind.api_version().into(), key.name.clone()), order: order.clone() });
            bytes += entry.to_string().len();
            if bytes <= MOST_BYTES {
                orders.push(entry);
            }
        }
        json!({"version": VERSION, "orders": orders})
    }

    fn restore(&mut self, model: &Model, saved: &Value, out: &mut Outbox) -> Result<(), String> {
        let Saved { version, orders } = Saved::deserialize(saved).map_err(|error| error.to_string())?;
        if version != VERSION {
            return Err(format!("it has version {version}, and this basalt reads version {VERSION}"));
        }
        for Entry { job: (api_version, name), order } in orders {
            let names = &order.names;
            let exists = model.objects.get(crate::PROVISIONING_REQUEST, &names.namespace, &names.request).is_some();
            let owner = model.jobs.iter().find(|(_, job)| {
                job.key.name == name
                    && job.key.namespace == names.namespace
                    && job.key.kind.api_version() == api_version
            });
            if let Some((job, _)) = owner.filter(|_| exists) {
                out.wake_at(order.deadline);
                self.held.restore(job, &order);
                self.orders.open.insert(job, order);
                self.orders.stir(job);
            }
        }
        Ok(())
    }
}
