//! Pure functions from state to wanted objects.
