//! A table's lag in time, as SVG. It rises between imports and falls with each, so a dead job shows as a long ramp.

use jiff::Timestamp;

use crate::duration::roughly;
use crate::status::model::Sample;

const WIDTH: f64 = 260.0;
const HEIGHT: f64 = 44.0;

pub(super) fn render(history: &[Sample], now: Timestamp) -> String {
    let corners = corners(history, now);
    let Some(&(span, _)) = corners.first() else { return "not known".to_owned() };
    let peak = corners.iter().map(|&(_, lag)| lag).fold(0.0, f64::max);
    let point = |&(ago, lag): &(f64, f64)| {
        format!("{:.1},{:.1}", WIDTH * (1.0 - ago / span.max(0.001)), HEIGHT - (HEIGHT - 2.0) * lag / peak.max(0.001))
    };
    let line = corners.iter().map(point).collect::<Vec<_>>().join(" ");
    let (span, peak) = (roughly(span), roughly(peak));
    format!(
        r#"<figure><svg role="img" aria-label="Lag over the last {span}, at most {peak}" viewBox="0 0 {WIDTH} {HEIGHT}">
<polygon points="0,{HEIGHT} {line} {WIDTH},{HEIGHT}"/><polyline points="{line}"/></svg>
<figcaption><span>{span} ago</span><span>peak {peak}</span><span>now</span></figcaption></figure>"#
    )
}

/// Seconds ago and seconds behind: just after each import, and just before the next.
fn corners(history: &[Sample], now: Timestamp) -> Vec<(f64, f64)> {
    let ends = history.iter().skip(1).map(|next| next.at).chain([now]);
    let corner =
        |sample: &Sample, at| Some((now.duration_since(at).as_secs_f64().max(0.0), sample.seconds_behind(at)?));
    history
        .iter()
        .zip(ends)
        .flat_map(|(sample, end)| [corner(sample, sample.at), corner(sample, end)])
        .flatten()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lag_grows_until_the_next_import_and_after_the_last() {
        let time = |second| Timestamp::from_second(second).unwrap();
        let sample = |at, until: Option<i64>| Sample { at: time(at), rows: 0, lag: 0, complete_until: until.map(time) };
        let history = [sample(5, None), sample(10, Some(9)), sample(20, Some(18))];
        assert_eq!(corners(&history, time(100)), [(90.0, 1.0), (80.0, 11.0), (80.0, 2.0), (0.0, 82.0)]);
    }
}
