//! Places jobs inside the HyperNode tree.
