//! Instants on the three clocks.
//!
//! An instant has its clock's type, so one cannot be set against another clock's by mistake; only
//! an [`Anchor`](super::Anchor) ties them together. A length of time is the same on all three. It
//! is a `u64`, and its name ends in `_ns`.

use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

macro_rules! instant {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(u64);

        impl $name {
            /// The clock's zero. Nothing is earlier.
            pub const ZERO: Self = Self(0);
            /// The end of time. Nothing is later.
            pub const MAX: Self = Self(u64::MAX);

            /// The instant so many nanoseconds after the clock's zero.
            #[inline]
            pub const fn from_ns(ns: u64) -> Self {
                Self(ns)
            }

            /// Nanoseconds since the clock's zero.
            #[inline]
            pub const fn ns(self) -> u64 {
                self.0
            }

            /// Nanoseconds since `earlier`, or 0 if that is later.
            #[inline]
            pub const fn since(self, earlier: Self) -> u64 {
                self.0.saturating_sub(earlier.0)
            }

            /// So many nanoseconds later, or [`Self::MAX`].
            #[inline]
            pub const fn saturating_add(self, ns: u64) -> Self {
                Self(self.0.saturating_add(ns))
            }

            /// So many nanoseconds earlier, or [`Self::ZERO`].
            #[inline]
            pub const fn saturating_sub(self, ns: u64) -> Self {
                Self(self.0.saturating_sub(ns))
            }

            /// So many nanoseconds later, unless that is past [`Self::MAX`].
            #[inline]
            pub fn checked_add(self, ns: u64) -> Option<Self> {
                self.0.checked_add(ns).map(Self)
            }
        }

        /// Nanoseconds since an instant that is known to be no later.
        impl Sub for $name {
            type Output = u64;

            #[inline]
            fn sub(self, earlier: Self) -> u64 {
                self.0 - earlier.0
            }
        }

        /// So many nanoseconds later.
        impl Add<u64> for $name {
            type Output = Self;

            #[inline]
            fn add(self, ns: u64) -> Self {
                Self(self.0 + ns)
            }
        }

        impl AddAssign<u64> for $name {
            #[inline]
            fn add_assign(&mut self, ns: u64) {
                self.0 += ns;
            }
        }
    };
}

instant! {
    /// An instant on one device's counter. Two devices' counters start seconds apart.
    ///
    /// The profiler's tasks have this type too: their clock is whatever their file uses.
    DeviceTime
}

instant! {
    /// An instant on a host's `CLOCK_MONOTONIC_RAW`.
    HostTime
}

instant! {
    /// An instant on a host's wall clock, whose zero is the Unix epoch.
    WallTime
}

/// A stretch of time on a device's counter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    /// Where it begins.
    pub start: DeviceTime,
    /// Where it ends.
    pub end: DeviceTime,
}

impl Span {
    /// Its length.
    #[inline]
    pub fn duration_ns(self) -> u64 {
        self.end.since(self.start)
    }

    /// The shortest span that holds both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}
