//! Events, which order one stream after another and draw streams into a capture.

use skprof_sim::AclResult;

use crate::driver::with_driver;
use crate::streams::wait_until;
use crate::tasks::Work;
use crate::{answer, status};

/// Where an event was last recorded.
#[derive(Clone, Copy)]
pub enum Event {
    Unrecorded,
    /// On a running stream, which reaches it at this time.
    At {
        time_ns: u64,
    },
    Captured {
        model: u64,
    },
}

fn synchronize_event(event: u64) -> AclResult {
    if let Event::At { time_ns } = with_driver(|driver| driver.events.get(event).copied())? {
        wait_until(time_ns);
    }
    Ok(())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn aclrtCreateEvent(event: *mut u64) -> i32 {
    let made = with_driver(|driver| Ok(driver.events.insert(|_| Event::Unrecorded)));
    // SAFETY: the caller's.
    unsafe { answer(event, made) }
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtDestroyEvent(event: u64) -> i32 {
    status(with_driver(|driver| driver.events.remove(event).map(drop)))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtRecordEvent(event: u64, stream: u64) -> i32 {
    status(with_driver(|driver| {
        driver.events.get(event)?;
        let stream = driver.stream(stream)?;
        *driver.events.get_mut(event)? = match stream.capture {
            Some(capture) => {
                driver.add_task(capture, Work::EventRecord(event))?;
                Event::Captured { model: capture.model }
            }
            None => Event::At { time_ns: stream.next_start_ns() },
        };
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtStreamWaitEvent(stream: u64, event: u64) -> i32 {
    status(with_driver(|driver| match *driver.events.get(event)? {
        Event::Captured { model } => {
            let capture = driver.join_capture(model, stream)?;
            driver.add_task(capture, Work::EventWait(event)).map(drop)
        }
        Event::At { time_ns } => {
            let stream = driver.stream(stream)?;
            stream.busy_until_ns = stream.busy_until_ns.max(Some(time_ns));
            Ok(())
        }
        Event::Unrecorded => driver.stream(stream).map(drop),
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtResetEvent(event: u64, stream: u64) -> i32 {
    status(with_driver(|driver| {
        *driver.events.get_mut(event)? = Event::Unrecorded;
        if let Some(capture) = driver.stream(stream)?.capture {
            driver.add_task(capture, Work::EventReset(event))?;
        }
        Ok(())
    }))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeEvent(event: u64) -> i32 {
    status(synchronize_event(event))
}

#[unsafe(no_mangle)]
pub extern "C" fn aclrtSynchronizeEventWithTimeout(event: u64, _timeout_ms: i32) -> i32 {
    status(synchronize_event(event))
}
