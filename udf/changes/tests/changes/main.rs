//! Seeded property tests of change streams: their parsers, and their fold.

mod fold;
#[allow(dead_code, reason = "the decoders' tests use the rest")]
#[path = "../../../codec/tests/decoders/random.rs"]
mod random;
mod reading;
mod replica;

use fastrand::Rng;
use kafka_import_changes::Options;
use kafka_import_codec::{Value, parse_json_trees};
use kafka_import_request::Properties;
use reading::{check_neighbours, samples, stream, with_message};
use serde_json::{Value as Json, json};

#[test]
fn damaged_records_are_changes_or_bad_and_leave_no_trace() {
    let mut random = Rng::with_seed(1);
    for (stream, good) in samples() {
        assert!(with_message(&stream, good, |message| !message.unwrap().changes.is_empty()));
        (0..1500).for_each(|_| check_neighbours(&stream, good, &random::damaged(&mut random, good)));
    }
}

#[test]
fn deep_nesting_is_refused() {
    for (stream, _) in samples() {
        for opening in ["[", "{\"a\":", "<a>"] {
            assert!(with_message(&stream, opening.repeat(100_000).as_bytes(), |message| message.is_err()));
        }
    }
}

fn document(random: &mut Rng, depth: u8) -> Json {
    let members = 0..random.usize(0..4);
    match random.u8(0..if depth == 0 { 4 } else { 6 }) {
        0 => Json::Null,
        1 => random.bool().into(),
        2 => random::signed(random, 64).into(),
        3 => random::text(random).into(),
        4 => members.map(|_| document(random, depth - 1)).collect(),
        _ => members.map(|_| (random::text(random), document(random, depth - 1))).collect(),
    }
}

#[test]
fn json_trees_agree_with_serde() {
    let mut random = Rng::with_seed(2);
    for _ in 0..1000 {
        let documents = [json!([document(&mut random, 4)]), document(&mut random, 4)];
        let text = format!("{:#}{}\n", documents[0], documents[1]);
        let again = parse_json_trees(&text).unwrap().into_iter().map(|value| {
            let mut written = Vec::new();
            value.write_json(&mut written).unwrap();
            serde_json::from_slice::<Json>(&written).unwrap()
        });
        assert_eq!(again.collect::<Vec<_>>(), documents);
    }
}

#[test]
fn text_comes_through_xml_and_delimited_lines_unchanged() {
    let mut random = Rng::with_seed(3);
    let xml = stream(&[("CDC_FORMAT", "goldengate")]);
    let delimited =
        stream(&[("CDC_FORMAT", "goldengate"), ("GOLDENGATE_FORMAT", "delimitedtext"), ("LINE_DELIMITER", "\\x02")]);
    let element = |content: &str| {
        format!("<operation table='T' type='I'><col name='A'><after>{content}</after></col></operation>")
    };
    for _ in 0..1000 {
        let text =
            random::text(&mut random) + random.choice(["<", "&", " ", "\r\n"]).unwrap() + &random::text(&mut random);
        for (stream, value) in [
            (&xml, element(&format!("\n <![CDATA[{text}]]>\n"))),
            (&xml, element(&quick_xml::escape::escape(&text))),
            (&delimited, format!("I\x01T\x01\x01\x011\x01A\x01{text}\x02")),
        ] {
            with_message(stream, value.as_bytes(), |message| {
                assert_eq!(*message.unwrap().changes[0].after.as_ref().unwrap().get("A"), Value::Text((&text).into()));
            });
        }
    }
}

#[test]
fn a_damaged_property_is_taken_or_refused_by_name() {
    let mut random = Rng::with_seed(4);
    for (name, good) in [
        ("KEY_COLUMNS", "orders: id; lines: order_id, n"),
        ("RENAME_TABLES", "hr.pet = hr_pet, a = b"),
        ("EPOCH_UNITS", "a = ms, b = us"),
        ("SOURCE_TABLES", "(a|b)\\..*"),
        ("SOURCE_TIME_ZONE", "+08:00"),
        ("UNAVAILABLE_VALUE", "hex:00ff"),
    ] {
        let options = |text: &str| Options::new(&Properties::parse([("CDC_FORMAT", "debezium"), (name, text)])?);
        options(good).unwrap();
        for _ in 0..300 {
            let text = random::damaged(&mut random, good.as_bytes());
            let error = options(&String::from_utf8_lossy(&text)).err();
            assert!(error.is_none_or(|error| error.to_string().contains(name)));
        }
    }
}
