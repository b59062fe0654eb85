//! `kafka_step` and `kafka_export_step`, through which generated SQL hands what it has read to the engine, and
//! `kafka_external`, through which an export to files, Python and Spark do.

use std::sync::Arc;

use duckdb_neo::DuckDBType;
use duckdb_neo::connection::Context;
use duckdb_neo::data_chunk::VectorCollection;
use duckdb_neo::enums::{FunctionProperty, FunctionPropertyStability};
use duckdb_neo::extension::Extension;
use duckdb_neo::scalar::{ScalarCallbacks, ScalarFunctionBuilder};
use duckdb_neo::signature::FunctionParameter;
use duckdb_neo::vector::{Unknown, Vector};
use kafka_import_engine::answer_external;
use kafka_import_tables::{Exports, Imports, answer_host};

use crate::arguments::documented;
use crate::guard::{access, guarded, job, recent_error};
use crate::types;

enum Step {
    OfTable(Arc<Imports>),
    OfExport(Arc<Exports>),
    External(Arc<Imports>),
}

pub(crate) fn register(
    extension: &Extension,
    imports: &Arc<Imports>,
    exports: &Arc<Exports>,
) -> duckdb_neo::Result<()> {
    Step::OfExport(exports.clone()).register(extension, "kafka_export_step", "For the SQL that EXPORT generates.")?;
    Step::OfTable(imports.clone()).register(extension, "kafka_step", "For the SQL that kafka_consumer generates.")?;
    Step::External(imports.clone()).register(
        extension,
        "kafka_external",
        "For kafka-import's export, its Python package and its Spark source.",
    )
}

impl Step {
    fn register(self, extension: &Extension, name: &str, description: &str) -> duckdb_neo::Result<()> {
        let signature = documented(description, "").return_type(String::logical_type(extension)?);
        let signature = ["step", "run", "answer"]
            .into_iter()
            .fold(signature, |signature, name| signature.param(FunctionParameter::new::<String>(name)));
        ScalarFunctionBuilder::new(name, signature, self)
            .set_property(FunctionProperty::Stability(FunctionPropertyStability::Volatile))
            .set_property(FunctionProperty::HasSpecialNullHandling(true))
            .set_property(FunctionProperty::IsFallible(true))
            .register(extension)
    }
}

impl ScalarCallbacks for Step {
    type BindData = ();
    type InitData = ();

    fn exec(
        &self,
        _: Option<&()>,
        _: Option<&mut ()>,
        context: &Context,
        input: &mut VectorCollection,
        output: Vector<'_, Unknown>,
    ) -> duckdb_neo::Result<()> {
        guarded(|| {
            let column = |index| input.get_vector_at::<String>(index)?.reader();
            let (steps, runs, answers) = (column(0)?, column(1)?, column(2)?);
            let (rows, job, access) = (input.row_count()?, job(context)?, access(context)?);
            let mut output = output.cast::<String>()?;
            output.set_size(rows)?;
            let mut writer = output.writer()?;
            for row in 0..rows {
                let (step, answer) = (steps.get(row)?.unwrap_or_default(), answers.get(row)?.unwrap_or_default());
                // Only one who has an error's whole message gets it back, so that needs no access.
                if step != "error" {
                    access.clone()?;
                }
                let read_type = |text: &str| types::read(context, text);
                let query = match self {
                    Self::OfTable(imports) => imports.step(&job, step, runs.get(row)?, answer, &read_type)?,
                    Self::OfExport(exports) => exports.step(step, runs.get(row)?.unwrap_or_default(), answer)?,
                    Self::External(_) if step == "error" => recent_error(answer),
                    Self::External(_) if step == "host" => answer_host(answer)?,
                    Self::External(imports) if step == "keep clients" => {
                        imports.keep_clients(&job, answer == "true");
                        String::new()
                    }
                    Self::External(imports) if step == "forget" => {
                        imports.forget(answer);
                        String::new()
                    }
                    Self::External(imports) => answer_external(step, answer, &imports.kept(&job), &read_type)?,
                };
                writer.set(row, Some(&query))?;
            }
            Ok(())
        })
    }
}
