//! Text files as people save them.
