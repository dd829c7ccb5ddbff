//! What is scheduled: resources, nodes, tasks, jobs and queues.
