//! Finds out at compile time which phase traits a plugin implements, so that none can be implemented and not called.
//!
//! Rust prefers an inherent method whose bounds hold to a trait's method of the same name. [`Implements`] has an
//! inherent method for each phase, bounded by that phase's trait, and [`Absent`] answers for all other types.

/// Hands the list of phases to another macro. A new phase is one line here.
#[doc(hidden)]
#[macro_export]
macro_rules! with_phases {
    ($($receiver:ident)::+ $(, $plugin:ty)?) => {
        $($receiver)::+! {
            $($plugin;)?
            EventHandler as_event_handler as_event_handler_mut,
            CycleHooks as_cycle_hooks as_cycle_hooks_mut,
            OutcomeHandler as_outcome_handler as_outcome_handler_mut,
            Report as_report as_report_mut,
            Remember as_remember as_remember_mut,
            JobOrder as_job_order as_job_order_mut,
            QueueOrder as_queue_order as_queue_order_mut,
            TaskOrder as_task_order as_task_order_mut,
            Gang as_gang as_gang_mut,
            Enqueue as_enqueue as_enqueue_mut,
            Admit as_admit as_admit_mut,
            Classify as_classify as_classify_mut,
            Filter as_filter as_filter_mut,
            Score as_score as_score_mut,
            PreFilter as_pre_filter as_pre_filter_mut,
            Topology as_topology as_topology_mut,
            PreBind as_pre_bind as_pre_bind_mut,
            Binder as_binder as_binder_mut,
            Entitle as_entitle as_entitle_mut,
            VictimPolicy as_victim_policy as_victim_policy_mut,
            Revoke as_revoke as_revoke_mut,
            LaneOrder as_lane_order as_lane_order_mut,
            Grow as_grow as_grow_mut,
            ConfiguredNeeds as_configured_needs as_configured_needs_mut,
            Predict as_predict as_predict_mut,
            Rebalance as_rebalance as_rebalance_mut,
            Reserve as_reserve as_reserve_mut,
        }
    };
}

macro_rules! declare {
    ($($phase:ident $shared:ident $exclusive:ident,)*) => {
        /// A plugin as the framework holds it. Implement it with [`crate::plugin!`].
        pub trait Plugin {
            fn boxed_clone(&self) -> Box<dyn Plugin>;
        $(
            fn $shared(&self) -> Option<&dyn crate::$phase>;
            fn $exclusive(&mut self) -> Option<&mut dyn crate::$phase>;
        )*}

        pub struct Implements<T>(pub T);

        $(
            impl<'a, T: crate::$phase> Implements<&'a T> {
                pub fn $shared(self) -> Option<&'a dyn crate::$phase> {
                    Some(self.0)
                }
            }

            impl<'a, T: crate::$phase> Implements<&'a mut T> {
                pub fn $exclusive(self) -> Option<&'a mut dyn crate::$phase> {
                    Some(self.0)
                }
            }
        )*

        #[expect(clippy::wrong_self_convention, reason = "the names and receivers must match the inherent methods")]
        pub trait Absent: Sized {$(
            fn $shared<'a>(self) -> Option<&'a dyn crate::$phase> {
                None
            }

            fn $exclusive<'a>(self) -> Option<&'a mut dyn crate::$phase> {
                None
            }
        )*}

        impl<T> Absent for Implements<T> {}
    };
}

with_phases!(declare);

#[doc(hidden)]
#[macro_export]
macro_rules! implement_plugin {
    ($plugin:ty; $($phase:ident $shared:ident $exclusive:ident,)*) => {
        const _: () = {
            use $crate::detection::{Absent as _, Implements};

            impl $crate::Plugin for $plugin {
                fn boxed_clone(&self) -> Box<dyn $crate::Plugin> {
                    Box::new(<Self as Clone>::clone(self))
                }
            $(
                fn $shared(&self) -> Option<&dyn $crate::$phase> {
                    Implements(self).$shared()
                }

                fn $exclusive(&mut self) -> Option<&mut dyn $crate::$phase> {
                    Implements(self).$exclusive()
                }
            )*}
        };
    };
}

/// Makes a type a [`Plugin`], with every phase whose trait it implements.
///
/// The type must be `Clone`, as a long search for victims runs on a copy. What the copy changes must not show in the
/// original.
#[macro_export]
macro_rules! plugin {
    ($plugin:ty) => {
        $crate::with_phases!(basalt_session::implement_plugin, $plugin);
    };
}
