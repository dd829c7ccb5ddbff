//! `basalt snapshot`.

use anyhow::Result;
use basalt_api::{Event, to_yaml};
use basalt_explain::redacted;
use basalt_views::Profile;

use super::output::{print, warn};
use crate::source::Source;

pub(super) async fn run(source: &Source) -> Result<()> {
    let contents = source.whole().await?;
    for kind in &contents.unlistable {
        warn(&format!("left out {}, which you may not list", kind.plural()));
    }
    for event in &contents.undecodable {
        if let Event::Undecodable { object, error, .. } = event {
            warn(&format!("left out {} {object}, which cannot be read: {error}", object.kind));
        }
    }
    if source.is_live() && Profile::find(&contents.objects, &[]).profile.is_none() {
        warn("the running scheduler's policy was not found, so the snapshot does not carry it");
    }
    print(&to_yaml(contents.objects.iter().filter_map(redacted))?)
}
