//! Changes, and folding them. Nothing here does I/O.
