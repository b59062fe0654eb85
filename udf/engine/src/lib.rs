//! One pass over a topic: where it starts, its scan, and what to commit. It knows nothing of DuckDB.
//!
//! [`Session::open`] connects. [`Session::plan`] takes what is stored and gives a [`Pass`]. [`Pass::scan`] gives batches
//! through a [`Scan`], and [`Scan::finish`] gives the [`Commit`]: the only source of checkpoints.

mod arrivals;
mod bare;
mod clients;
mod commit;
mod decoding;
mod external;
mod follow;
mod head_start;
mod offsets;
mod plan;
mod publish;
mod registry;
mod rejected;
mod report;
mod resume;
mod retry;
mod scan;
mod session;
mod settings;
mod tail;
mod unused;

pub use arrivals::{Arrivals, News, SpareClients};
pub use bare::{BareScan, Narrowing, check_bare};
pub use clients::Clients;
pub use commit::{Commit, Staged};
pub use decoding::Decoding;
pub use external::export::Export;
pub use external::export_pass::{ExportPass, Exported};
pub use external::export_state::{Evidence, ExportState};
pub use external::{SparkTask, answer_external};
pub use follow::{Follower, Shape, TypePlace};
pub use head_start::give_head_start;
pub use kafka_import_codec::{Batches, Cells, Datum, OriginColumn, is_same_member};
pub use offsets::{CatchUp, TopicOffsets};
pub use plan::{PartitionPlan, Plan, TopicPlan, gone_note, topic_names};
pub use publish::{
    CHANGE_COLUMNS, Census, Encoded, Layout, Publication, Publish, Published, SEQUENCE, Sender, Tally, find_column,
};
pub use registry::probe_registry;
pub use rejected::{rejected_columns, rejected_rows};
pub use report::{Note, NoteKind, PartitionReport, Report, TableReport};
pub use resume::{
    Bound, Checkpoint, Doubt, History, Keeper, Lookalike, OnLoss, Reset, Resets, ResumeFrom, TableOffsets, Takeover,
};
pub use retry::{Retried, Retry};
pub use scan::{Pending, Polled, Records, Rejects, Scan, Share, Tap, fetch_first_schemas};
pub use session::{Pass, Session};
pub use settings::{KeptClients, OffsetList, Place, RejectLimit, Retention, Settings, Target, needs_staging};
pub use tail::Tail;
