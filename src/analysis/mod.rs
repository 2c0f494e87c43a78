//! From records to launches, statistics and findings.
