//! JSON values as a stream of events, for readers that have no columns to plan for.
