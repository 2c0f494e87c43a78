use std::sync::{Arc, Mutex};

use skprof_kernel_abi::{ArgsHeader, EventConfig};
use zerocopy::IntoBytes;

use super::DeviceState::{self, ResetPost, ResetPre, SetPost, SetPre};
use crate::code::NO_CONTEXT;
use crate::{Cores, Event, Kernel, Machine, Visibility};

/// A machine, and a function that gives the changes since it was last called.
fn watched() -> (Arc<Machine>, impl Fn() -> Vec<DeviceState>) {
    let machine = Machine::new("Ascend910B2");
    let changes = Arc::new(Mutex::new(Vec::new()));
    let heard = changes.clone();
    machine.set_state_hook(Box::new(move |_, change| heard.lock().unwrap().push(change)));
    (machine, move || std::mem::take(&mut *changes.lock().unwrap()))
}

fn on_another_thread(work: impl FnOnce() + Send) {
    std::thread::scope(|scope| scope.spawn(work).join().unwrap());
}

#[test]
fn an_explicit_context_outlives_a_reset_and_closes_the_device_silently() {
    let (machine, changes) = watched();
    let context = machine.create_context(0).unwrap();
    assert_eq!(changes(), [SetPre, SetPost]);
    assert!(!machine.default_context_is_active(0));

    machine.set_device(0).unwrap();
    let address = machine.malloc(64).unwrap();
    assert!(machine.default_context_is_active(0));
    machine.reset_device(0, true, &|| {}).unwrap();
    assert_eq!(changes(), [ResetPre, ResetPost]);
    assert_eq!(machine.current_context(), Err(NO_CONTEXT));

    machine.set_context(context).unwrap();
    machine.memset(address, 0, 64).unwrap();
    machine.destroy_context(context).unwrap();
    assert_eq!(changes(), []);
    assert_eq!(machine.current_context(), Err(NO_CONTEXT));
    assert_eq!(machine.allocated_bytes(0), 0);
}

#[test]
fn a_context_made_during_a_reset_keeps_the_memory() {
    let (machine, changes) = watched();
    machine.set_device(0).unwrap();
    let address = machine.malloc(64).unwrap();
    machine.reset_device(0, false, &|| assert!(machine.create_context(0).is_ok())).unwrap();
    assert_eq!(machine.memset(address, 0, 64), Ok(()));
    assert_eq!(changes(), [SetPre, SetPost, ResetPre, ResetPost]);
}

#[test]
fn only_the_use_of_a_deleted_default_context_is_a_violation() {
    let (machine, _) = watched();
    let explicit = machine.create_context(0).unwrap();
    on_another_thread(|| machine.destroy_context(explicit).unwrap());
    assert_eq!(machine.malloc(64), Err(NO_CONTEXT));
    assert_eq!(machine.set_context(explicit), Err(NO_CONTEXT));

    machine.set_device(0).unwrap();
    let default = machine.current_context().unwrap();
    on_another_thread(|| machine.reset_device(0, false, &|| {}).unwrap());
    assert_eq!(machine.set_context(default), Err(NO_CONTEXT));
    assert_eq!(machine.violations(), [""; 0]);
    assert_eq!(machine.malloc(64), Err(NO_CONTEXT));
    assert_eq!(machine.violations().len(), 1);
}

#[test]
fn a_kernel_cannot_store_to_the_memory_of_a_reopened_device() {
    let (machine, _) = watched();
    let context = machine.create_context(0).unwrap();
    let stale = machine.malloc(4096).unwrap();
    machine.destroy_context(context).unwrap();
    machine.create_context(0).unwrap();
    assert_ne!(machine.malloc(4096).unwrap(), stale);

    let header = ArgsHeader { event_config_offset: 48, total_size: 80, ..ArgsHeader::default() };
    let config = EventConfig::enabled(stale, 4096, 0, 0);
    let mut args = [0u64; 10];
    args[..6].as_mut_bytes().copy_from_slice(header.as_bytes());
    args[6..].as_mut_bytes().copy_from_slice(config.as_bytes());
    let event = Event { core: 0, node_id: 0, block: 0, blocks: 1, start_ticks: 1, end_ticks: 2 };
    let mut cores = Cores::new(machine.clone(), Kernel::Stock, Visibility::Immediate);
    cores.run(args.as_mut_bytes(), &[event], |_| {});
    assert_eq!(machine.violations(), ["a kernel stored outside any allocation"]);
}
