//! The two threads that keep the picture and the forecast up to date.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use basalt_explain::{Error, Sandbox, Situation, forecast};
use tokio::sync::watch;

use crate::scene::{Picture, Stage};

const FORECAST_LIMIT: Duration = Duration::from_secs(20);

type Work = fn(&Stage, Arc<Situation>) -> Result<(), Error>;

pub(crate) fn spawn(stage: &Arc<Stage>, situations: &watch::Sender<Option<Arc<Situation>>>) -> io::Result<()> {
    for (name, work) in [("picture", take_picture as Work), ("forecast", make_forecast)] {
        let (stage, situations) = (stage.clone(), situations.subscribe());
        thread::Builder::new().name(name.to_owned()).spawn(move || keep_up(&stage, situations, work))?;
    }
    Ok(())
}

/// Skips to the latest situation each time, and rests twice as long as it worked.
fn keep_up(stage: &Stage, mut situations: watch::Receiver<Option<Arc<Situation>>>, work: Work) {
    while futures::executor::block_on(situations.changed()).is_ok() {
        let Some(situation) = situations.borrow_and_update().clone() else { continue };
        let began = Instant::now();
        // A thread that died would leave an old picture up with no word.
        match catch_unwind(AssertUnwindSafe(|| work(stage, situation))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => stage.fail(error.to_string()),
            Err(_) => stage.fail("the engine failed on this cluster; this is a fault in basalt".to_owned()),
        }
        thread::sleep(began.elapsed() * 2);
    }
}

fn take_picture(stage: &Stage, situation: Arc<Situation>) -> Result<(), Error> {
    stage.set_picture(Picture::take(situation)?);
    Ok(())
}

fn make_forecast(stage: &Stage, situation: Arc<Situation>) -> Result<(), Error> {
    stage.set_forecast(forecast(&Sandbox::new(&situation)?.within(FORECAST_LIMIT))?);
    Ok(())
}
