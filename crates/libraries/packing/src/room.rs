//! What a node has free, and how much of it a pod could use.

use basalt_model::{Node, Resource, Resources};
use smallvec::SmallVec;

/// Amounts of accelerators are in whole cards.
#[derive(Clone, Debug, Default)]
pub struct Room {
    cpu: f64,
    memory: f64,
    /// The cards that nobody uses.
    pub(crate) idle: f64,
    /// What is free of each of the others.
    pub(crate) parts: SmallVec<[f64; 8]>,
}

impl Room {
    /// With `idle` cards that nobody uses.
    #[inline]
    pub fn new(node: &Node, idle: f64) -> Self {
        // A node that does not report a resource is not short of it.
        let free = |resource| match node.spec.allocatable.get(resource) {
            0 => f64::INFINITY,
            _ => node.free.approximate(resource),
        };
        Self { cpu: free(&Resource::Cpu), memory: free(&Resource::Memory), idle, parts: SmallVec::new() }
    }

    /// `cards` has the free part of each card, from 0 to 1.
    pub fn of_cards(node: &Node, cards: impl Iterator<Item = f64>) -> Self {
        let mut room = Self::new(node, 0.0);
        for free in cards {
            if free >= 1.0 {
                room.idle += 1.0;
            } else if free > 0.0 {
                room.parts.push(free);
            }
        }
        room
    }

    /// Takes away the request's CPU and memory.
    #[inline]
    pub fn less(mut self, request: &Resources) -> Self {
        self.cpu -= request.approximate(&Resource::Cpu);
        self.memory -= request.approximate(&Resource::Memory);
        self
    }

    pub(crate) fn free(&self) -> f64 {
        self.idle + self.parts.iter().sum::<f64>()
    }

    /// How many pods the free CPU and memory are enough for.
    #[inline]
    pub(crate) fn feeds(&self, appetite: &Appetite) -> f64 {
        // An appetite of 0 gives infinity, or NaN, which `min` passes over.
        (self.cpu.max(0.0) / appetite.cpu).min(self.memory.max(0.0) / appetite.memory).min(f64::MAX)
    }

    /// The part of `usable` that pods with this appetite would leave for want of CPU or memory.
    #[inline]
    pub(crate) fn stranded(&self, usable: f64, appetite: &Appetite) -> f64 {
        (usable - self.feeds(appetite) * appetite.cards).max(0.0)
    }

    /// The idle cards that pods with this appetite for whole cards could take.
    pub(crate) fn takes(&self, appetite: &Appetite) -> f64 {
        self.feeds(appetite).min(self.idle / appetite.cards).floor() * appetite.cards
    }
}

/// What one pod takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Appetite {
    pub(crate) cpu: f64,
    pub(crate) memory: f64,
    pub(crate) cards: f64,
}
