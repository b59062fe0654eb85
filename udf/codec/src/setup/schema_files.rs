//! Reads schemas from files, for records that were written without a registry.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path};

use kafka_import_base::{Error, Result, excerpt};
use prost_reflect::{FileDescriptor, MessageDescriptor};

use super::Names;
use crate::decode::avro::Avro;
use crate::decode::protobuf::{self, ProtoFile, Protobuf};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILES: usize = 100;

pub(super) fn format_of(path: &str) -> &'static str {
    if is_descriptor_set(path) || extension(path) == "proto" { "protobuf" } else { "avro" }
}

fn extension(path: &str) -> String {
    Path::new(path).extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

fn is_descriptor_set(path: &str) -> bool {
    ["desc", "dsc", "pb", "binpb", "protoset", "fds", "bin"].contains(&extension(path).as_str())
}

pub(super) fn avro(property: &str, list: &str) -> Result<Avro> {
    let paths: Vec<&str> = if Path::new(list).exists() { vec![list] } else { list.split(',').map(str::trim).collect() };
    if paths.len() > MAX_FILES {
        return Err(Error::new(format!("{property} lists more than {MAX_FILES} files")));
    }
    let texts = paths.iter().map(|path| read_text(Path::new(path)).map_err(|why| unusable(property, path, why)));
    Avro::with_schemas(&texts.collect::<Result<Vec<_>>>()?).map_err(|why| unusable(property, list, why))
}

pub(super) fn protobuf(names: &Names, path: &str, message_name: Option<&str>) -> Result<Protobuf> {
    let unusable = |why| unusable(names.schema_file.name(), path, why);
    let files = match is_descriptor_set(path) {
        true => read(Path::new(path)).and_then(|bytes| protobuf::compile_set(&bytes)),
        false => compile_proto(Path::new(path)).map(|file| vec![file]),
    };
    Protobuf::with_message(pick_message(names, &files.map_err(unusable)?, message_name)?).map_err(unusable)
}

/// An import is looked for beside the file and in each folder above it, since imports start at a project's root.
fn compile_proto(path: &Path) -> Result<FileDescriptor, String> {
    let text = read_text(path)?;
    let path = std::path::absolute(path).map_err(|error| error.to_string())?;
    let imports = |name: &str| {
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let found = path.ancestors().skip(1).map(|folder| folder.join(name)).find(|file| is_inside && file.is_file());
        found.map(|file| read_text(&file).map(ProtoFile::Text).map_err(|why| format!("{name}: {why}"))).transpose()
    };
    // The whole path, so that no import can have the same name.
    protobuf::compile_proto(&path.to_string_lossy(), ProtoFile::Text(text), &imports)
}

fn pick_message(names: &Names, files: &[FileDescriptor], wanted: Option<&str>) -> Result<MessageDescriptor> {
    let top_level: Vec<MessageDescriptor> = files.iter().flat_map(FileDescriptor::messages).collect();
    let mut found = top_level.clone();
    if let (Some(wanted), Some(file)) = (wanted.map(|name| name.trim_start_matches('.')), files.first()) {
        let pool = file.parent_pool();
        let ends_so = |message: &MessageDescriptor| {
            format!(".{}", message.full_name()).to_lowercase().ends_with(&format!(".{}", wanted.to_lowercase()))
        };
        found = pool
            .get_message_by_name(wanted)
            .map_or_else(|| pool.all_messages().filter(ends_so).collect(), |exact| vec![exact]);
    }
    let (fact, choices) = match (found.as_slice(), wanted) {
        ([message], _) => return Ok(message.clone()),
        ([], None) => return Err(Error::new(format!("{} defines no message", names.schema_file))),
        ([], Some(wanted)) => (format!("{} has no message {}", names.schema_file, excerpt(wanted)), &top_level),
        _ => (format!("{} has several messages that the records could be", names.schema_file), &found),
    };
    let choices: Vec<&str> = choices.iter().take(20).map(MessageDescriptor::full_name).collect();
    Err(Error::new(fact).hint(format!("Set {} to one of {}.", names.message_name, choices.join(", "))))
}

/// A schema file's text, or why it cannot be had.
pub fn read_text(path: &Path) -> Result<String, String> {
    kafka_import_base::text::decode(&read(path)?).map_err(|error| error.fact)
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    // Opening a pipe would wait for ever.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20));
    }
    Ok(bytes)
}

fn unusable(property: &str, path: &str, why: String) -> Error {
    Error::new(format!("{property} '{path}' cannot be used: {why}"))
}
