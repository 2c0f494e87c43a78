//! The choice of a common clock for some recordings.

use std::sync::Arc;

use skprof_formats::data::{Anchor, DeviceTime, FileError, HostTime, Span};

use super::ClockBasis;
use super::line::{Line, Reading};
use super::profiler;

/// The time between reading a host's two clocks, which anchors do not state.
const WALL_READ_ERROR_NS: u64 = 1000;
/// A host's raw clock starts again when it boots. Offsets further apart are of different boots.
const SAME_BOOT_NS: u128 = 10_000_000_000;

/// The clock that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    /// The counter of a lone device. For several, the wall clock as far as anchors allow.
    Auto,
    /// Each device's own counter, as recorded.
    Device,
    /// The wall clock as far as anchors allow, even for a lone device.
    WallIfAnchored,
    /// The wall clock, or an error.
    Wall,
    /// The wall clock exactly as CANN's profiler reckons it, from one anchor; or an error.
    Profiler,
}

/// What one recording's times mean on a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// They are the device's counter.
    Counter,
    /// They are on the wall clock, and can be compared with others that are.
    Wall,
    /// They are moved to begin with the timeline, and cannot be compared with any other's.
    OwnOrigin,
}

/// The way from one recording's clocks to a timeline. No map runs backwards.
#[derive(Clone, Debug)]
pub struct Clock {
    span: Span,
    anchored: Option<Anchored>,
    target: Target,
}

#[derive(Clone, Debug)]
struct Anchored {
    to_host: Line,
    to_device: Line,
}

#[derive(Clone, Debug)]
enum Target {
    Counter,
    /// The map from the host's raw clock. All recordings of a host share one, so that its error
    /// does not come between them.
    Wall(Arc<Line>),
    OwnOrigin(u64),
    /// The times are on the wall clock already.
    WallAsGiven,
}

impl Clock {
    /// What its times mean.
    pub fn placement(&self) -> Placement {
        match self.target {
            Target::Counter => Placement::Counter,
            Target::Wall(_) | Target::WallAsGiven => Placement::Wall,
            Target::OwnOrigin(_) => Placement::OwnOrigin,
        }
    }

    /// A time of the device's counter, in nanoseconds from the timeline's zero.
    #[inline]
    pub fn place(&self, time: DeviceTime) -> u64 {
        match (&self.target, &self.anchored) {
            (Target::Wall(to_wall), Some(anchored)) => to_wall.at(anchored.to_host.at(time.ns())),
            (Target::OwnOrigin(origin_ns), _) => {
                time.since(self.span.start).saturating_add(*origin_ns)
            }
            _ => time.ns(),
        }
    }

    /// The first time of the device's counter that is placed at or after `placed_ns`.
    pub fn device_time(&self, placed_ns: u64) -> DeviceTime {
        let mut low = 0;
        let mut high = u64::MAX;
        while low < high {
            let middle = u64::midpoint(low, high);
            if self.place(DeviceTime::from_ns(middle)) < placed_ns {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        DeviceTime::from_ns(low)
    }

    /// A host event's time on the device's counter; `None` without anchors.
    pub fn host_to_device(&self, time: HostTime) -> Option<DeviceTime> {
        Some(DeviceTime::from_ns(self.anchored.as_ref()?.to_device.at(time.ns())))
    }

    /// A host event's time on the timeline; `None` without anchors.
    pub fn place_host(&self, time: HostTime) -> Option<u64> {
        match &self.target {
            Target::Wall(to_wall) => Some(to_wall.at(time.ns())),
            _ => self.host_to_device(time).map(DeviceTime::ns),
        }
    }

    /// The most that a record is off against its host's clock; `None` without anchors.
    pub fn error_ns(&self) -> Option<u64> {
        Some(self.anchored.as_ref()?.to_host.error_ns((self.span.start.ns(), self.span.end.ns())))
    }

    /// How much faster the host's clock runs than the counter, if several anchors measured it.
    fn drift_ppm(&self) -> Option<f64> {
        self.anchored.as_ref()?.to_host.drift_ppm()
    }
}

/// The clocks of some recordings.
#[derive(Debug)]
pub struct Timeline {
    /// One for each recording, in order.
    pub clocks: Vec<Clock>,
    /// Profiler folders that could not be used.
    pub warnings: Vec<FileError>,
}

impl Timeline {
    /// Places `recordings`. Only [`Base::Wall`] and [`Base::Profiler`] can fail.
    pub fn new(recordings: &[ClockBasis], base: Base) -> Result<Self, FileError> {
        let demanded = matches!(base, Base::Wall | Base::Profiler);
        let mut timeline = Self { clocks: Vec::new(), warnings: Vec::new() };
        let mut hosts: Vec<Host<'_>> = Vec::new();
        for (index, recording) in recordings.iter().enumerate() {
            let found = match anchors_of(recording, base) {
                Ok(None) if demanded => return Err(no_anchors(recording, base)),
                Err(error) if demanded => return Err(error),
                Err(error) => {
                    timeline.warnings.push(error);
                    None
                }
                Ok(found) => found,
            };
            let anchored = found.map(|(anchors, to_host)| {
                let name = recording.host.as_deref().filter(|_| base != Base::Profiler);
                Host::join(&mut hosts, name, index, &anchors);
                Anchored { to_device: to_host.inverse(), to_host }
            });
            let first_anchor = recording.anchors.first().map(|it| it.device).unwrap_or_default();
            let span = recording.span.unwrap_or(Span { start: first_anchor, end: first_anchor });
            timeline.clocks.push(Clock { span, anchored, target: Target::Counter });
        }
        let keeps_counters = match base {
            Base::Device => true,
            Base::Auto => recordings.len() <= 1,
            _ => false,
        };
        if !keeps_counters {
            timeline.merge(hosts);
        }
        Ok(timeline)
    }

    /// The timeline of the profiler's tables, which the profiler has put on the wall clock.
    pub fn of_wall_times(tables: &[ClockBasis]) -> Self {
        let clock = |table: &ClockBasis| Clock {
            span: table.span.unwrap_or_default(),
            anchored: None,
            target: Target::WallAsGiven,
        };
        Self { clocks: tables.iter().map(clock).collect(), warnings: Vec::new() }
    }

    /// Whether any recording is on the wall clock.
    pub fn is_on_wall(&self) -> bool {
        self.clocks.iter().any(|clock| clock.placement() == Placement::Wall)
    }

    fn merge(&mut self, hosts: Vec<Host<'_>>) {
        for host in hosts {
            let Some(to_wall) = Line::fit(host.readings).map(Arc::new) else { continue };
            for index in host.recordings {
                self.clocks[index].target = Target::Wall(to_wall.clone());
            }
        }
        let starts = self.on_wall().map(|(clock, _)| clock.place(clock.span.start));
        let origin_ns = starts.min().unwrap_or(0);
        for clock in self.clocks.iter_mut().filter(|clock| clock.anchored.is_none()) {
            clock.target = Target::OwnOrigin(origin_ns);
        }
    }

    fn on_wall(&self) -> impl Iterator<Item = (&Clock, &Arc<Line>)> {
        self.clocks.iter().filter_map(|clock| match &clock.target {
            Target::Wall(to_wall) => Some((clock, to_wall)),
            _ => None,
        })
    }

    /// Whether the recordings on the wall clock may be of several hosts. If so, the difference
    /// between those hosts' wall clocks is an error that nothing here can see.
    pub fn spans_hosts(&self) -> bool {
        let mut lines = self.on_wall().map(|(_, line)| line);
        lines.next().is_some_and(|first| lines.any(|line| !Arc::ptr_eq(first, line)))
    }

    /// The most that two times on the wall clock are off against each other; `None` if no
    /// recording is on it. See also [`Self::spans_hosts`].
    pub fn error_ns(&self) -> Option<u64> {
        let spans_hosts = self.spans_hosts();
        let error = |(clock, to_wall): (&Clock, &Arc<Line>)| {
            let to_host = &clock.anchored.as_ref()?.to_host;
            let span_ns = (to_host.at(clock.span.start.ns()), to_host.at(clock.span.end.ns()));
            let wall_error_ns = if spans_hosts { to_wall.error_ns(span_ns) } else { 0 };
            Some(clock.error_ns()?.saturating_add(wall_error_ns))
        };
        let mut errors: Vec<u64> = self.on_wall().filter_map(error).collect();
        errors.sort_unstable();
        errors.into_iter().rev().take(2).reduce(u64::saturating_add)
    }

    /// One sentence for the user, with no full stop: the clock and its error bound.
    pub fn describe(&self) -> String {
        if let Some(text) = self.describe_wall_clock("times are") {
            return text;
        }
        match (self.own_origins(), self.clocks.len()) {
            _ if self.is_on_wall() => "times are on the wall clock, as the profiler gives them",
            (0, ..=1) => "times are on the device's counter",
            (0, _) => "times are on each device's own counter and cannot be compared",
            _ => "no clock anchors: each device starts from its own origin and times cannot be compared",
        }
        .into()
    }

    /// The same, beginning with `subject`, such as `times are`; `None` unless on the wall clock.
    pub fn describe_wall_clock(&self, subject: &str) -> Option<String> {
        let error_us = self.error_ns()?.div_ceil(100) as f64 / 10.0;
        let mut text = format!("{subject} on the wall clock, within {error_us} us");
        if self.spans_hosts() {
            text += " plus the difference between the hosts' clocks";
        }
        let drifts = self.on_wall().filter_map(|(clock, _)| Some(clock.drift_ppm()?.abs()));
        if let Some(ppm) = drifts.reduce(f64::max).filter(|&ppm| ppm >= 0.05) {
            text += &format!(", after correcting drift of up to {ppm:.1} ppm");
        }
        let own = self.own_origins();
        let total = self.clocks.len();
        if own > 0 {
            text += &format!(
                "; {own} of {total} devices have no anchors and start from their own origins"
            );
        }
        Some(text)
    }

    fn own_origins(&self) -> usize {
        self.clocks.iter().filter(|it| it.placement() == Placement::OwnOrigin).count()
    }
}

/// One boot of one machine.
struct Host<'a> {
    name: Option<&'a str>,
    offset_ns: i128,
    recordings: Vec<usize>,
    readings: Vec<Reading>,
}

impl<'a> Host<'a> {
    fn join(hosts: &mut Vec<Self>, name: Option<&'a str>, recording: usize, anchors: &[Anchor]) {
        let offset_ns =
            anchors.first().map_or(0, |it| i128::from(it.wall.ns()) - i128::from(it.host.ns()));
        let same = |host: &Self| {
            name.is_some() && host.name == name && host.offset_ns.abs_diff(offset_ns) < SAME_BOOT_NS
        };
        let at = hosts.iter().position(same).unwrap_or_else(|| {
            hosts.push(Self { name, offset_ns, recordings: Vec::new(), readings: Vec::new() });
            hosts.len() - 1
        });
        hosts[at].recordings.push(recording);
        hosts[at].readings.extend(anchors.iter().map(|anchor| Reading {
            from_ns: anchor.host.ns(),
            to_ns: anchor.wall.ns(),
            error_ns: WALL_READ_ERROR_NS,
        }));
    }
}

/// A recording's anchors, and its map from the device to the host.
fn anchors_of(
    recording: &ClockBasis,
    base: Base,
) -> Result<Option<(Vec<Anchor>, Line)>, FileError> {
    let reading = |it: &Anchor| Reading {
        from_ns: it.device.ns(),
        to_ns: it.host.ns(),
        error_ns: it.error_ns,
    };
    if base != Base::Profiler
        && let Some(line) = Line::fit(recording.anchors.iter().map(reading).collect())
    {
        return Ok(Some((recording.anchors.clone(), line)));
    }
    let found = profiler::read(&recording.path, &recording.device)?;
    Ok(found.map(|(anchor, rate)| (vec![anchor], Line::through(reading(&anchor), rate))))
}

fn no_anchors(recording: &ClockBasis, base: Base) -> FileError {
    let (cause, remedy) = match base {
        Base::Profiler => ("it is not in a profiler's folder", "use the copy in the PROF_* folder"),
        _ => ("it has no clock anchors", "use a capture or the copy in a profiler's PROF_* folder"),
    };
    FileError::new(&recording.path, cause, format!("{remedy}, or leave out --clock"))
}

#[cfg(test)]
mod tests {
    use skprof_formats::data::WallTime;

    use super::*;

    const SECOND: u64 = 1_000_000_000;
    const EPOCH: u64 = 1_700_000_000 * SECOND;

    fn device(ns: u64) -> DeviceTime {
        DeviceTime::from_ns(ns)
    }

    /// A device whose counter shows `counter(t)` at host time `t`, recorded from 100 s to 104 s.
    fn recording(host: &str, anchors: u64, counter: impl Fn(u64) -> u64) -> ClockBasis {
        let anchor = |host_ns| Anchor {
            device: device(counter(host_ns)),
            host: HostTime::from_ns(host_ns + host_ns / SECOND % 2 * 900),
            wall: WallTime::from_ns(EPOCH + host_ns),
            error_ns: 1000,
        };
        ClockBasis {
            path: "nowhere/sk_capture_device_0.skcap".into(),
            host: Some(host.into()),
            device: Default::default(),
            anchors: (100..100 + anchors).map(|n| anchor(n * SECOND)).collect(),
            span: Some(Span {
                start: device(counter(100 * SECOND)),
                end: device(counter(104 * SECOND)),
            }),
        }
    }

    #[test]
    fn counters_11_56_s_apart_show_their_true_skew_of_1_6_ms() {
        let first = |ns: u64| ns - 50 * SECOND;
        let second = |ns: u64| first(ns) + 11_560_000_000 + ns / 30_000;
        let recordings = [recording("a", 5, first), recording("a", 5, second)];
        let timeline = Timeline::new(&recordings, Base::Auto).unwrap();
        let at = 103 * SECOND + 777;
        let skew = timeline.clocks[1].place(device(second(at + 1_600_000)))
            - timeline.clocks[0].place(device(first(at)));
        assert!(skew.abs_diff(1_600_000) <= timeline.error_ns().unwrap(), "{skew}");
        let text =
            "times are on the wall clock, within 2 us, after correcting drift of up to 33.3 ppm";
        assert_eq!(timeline.describe(), text);
    }

    #[test]
    fn a_device_without_anchors_starts_with_the_timeline_and_is_labelled() {
        let recordings = [
            recording("a", 5, |ns| ns),
            recording("b", 5, |ns| ns),
            recording("a", 0, |ns| ns * 2),
        ];
        let timeline = Timeline::new(&recordings, Base::Auto).unwrap();
        assert_eq!(timeline.clocks[2].placement(), Placement::OwnOrigin);
        assert_eq!(timeline.clocks[2].place(device(200 * SECOND)), EPOCH + 100 * SECOND);
        assert_eq!(timeline.clocks[2].place_host(HostTime::from_ns(SECOND)), None);
        let text = timeline.describe();
        assert!(
            text.contains("between the hosts' clocks")
                && text.contains("1 of 3 devices have no anchors"),
            "{text}"
        );
        assert!(
            Timeline::new(&recordings, Base::Wall).unwrap_err().cause.contains("no clock anchors")
        );
    }

    #[test]
    fn a_lone_device_keeps_its_counter_and_the_host_is_moved_to_it() {
        let timeline = Timeline::new(&[recording("a", 1, |ns| ns + 5)], Base::Auto).unwrap();
        assert_eq!(timeline.clocks[0].place(device(123)), 123);
        assert_eq!(
            timeline.clocks[0].place_host(HostTime::from_ns(101 * SECOND)),
            Some(101 * SECOND + 5)
        );
    }

    #[test]
    fn the_profilers_clock_follows_its_formula_even_where_there_are_better_anchors() {
        let root = tempfile::tempdir().unwrap();
        profiler::tests::write_folder(root.path(), 0, "49.999");
        let recording = ClockBasis { path: root.path().join("x"), ..recording("a", 5, |ns| ns) };
        let timeline = Timeline::new(&[recording], Base::Profiler).unwrap();
        // 49,999,000 ticks after the anchor is one second.
        let placed = timeline.clocks[0].place(device(2 * SECOND + 49_999_000 * 20));
        assert!(placed.abs_diff(EPOCH + 2 * SECOND) <= 1, "{placed}");
    }
}
