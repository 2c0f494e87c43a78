//! Ranges, which the recorder keeps as a stack on each thread.
//!
//! A coroutine or a generator may leave its `with` block while a later range is still open. A
//! plain pop would then end the wrong one, so the later ones are cut in two at that instant:
//!
//! ```text
//! the program     a [=========]          recorded    a [=========]
//!                 b      [========]                  b      [====][==]
//! ```

use std::cell::RefCell;
use std::ffi::CString;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyString, PyType};

use crate::library::Library;
use crate::search;
use crate::text::Text;

/// Names may all differ, as when each has a request's id. The table starts anew at this size.
const MOST_NAMES: usize = 4096;

/// The range of each name. Looking one up takes a fraction of the time of making one.
static BY_NAME: PyOnceLock<Py<PyDict>> = PyOnceLock::new();

thread_local! {
    /// The ranges that this thread has pushed, the innermost last. A window's end closes ranges
    /// too, so the recorder may have only the last few. No Python code runs while it is borrowed.
    static OPEN: RefCell<Vec<Py<Range>>> = const { RefCell::new(Vec::new()) };
}

/// What `skprof.range` returns. It may be entered any number of times, by any threads.
#[pyclass(frozen, module = "skprof._recording")]
pub struct Range {
    name: Py<PyString>,
    encoded_name: OnceLock<CString>,
    /// How often it has been entered and not yet left, on all threads, whether or not that was
    /// recorded. The interpreter's lock orders the changes.
    entries: AtomicU32,
}

impl Range {
    /// The range that has been made for this name, if there is one.
    #[inline]
    pub fn known<'py>(name: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
        let name = name.cast_exact::<PyString>().ok()?;
        BY_NAME.get(name.py())?.bind(name.py()).get_item(name).ok()?
    }

    /// A range; or, for a decorator that lacks its parentheses, the decorated function.
    pub fn named<'py>(name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = name.py();
        let of_text =
            |object| Self::make(PyString::new(py, &Text::of(object).as_c_str().to_string_lossy()));
        if let Ok(name) = name.cast_exact::<PyString>() {
            return Self::make(name.clone());
        }
        // Nobody decorates a class or a bound method, but a layer may be named by either.
        let is_function = name.is_callable()
            && !name.is_instance_of::<PyType>()
            && !name.hasattr(intern!(py, "__self__")).unwrap_or(false);
        match is_function.then(|| name.getattr(intern!(py, "__qualname__"))) {
            Some(Ok(function_name)) => of_text(&function_name)?.call1((name,)),
            _ => of_text(name),
        }
    }

    fn make(name: Bound<'_, PyString>) -> PyResult<Bound<'_, PyAny>> {
        if let Some(known) = Self::known(&name) {
            return Ok(known);
        }
        let py = name.py();
        let range = Self {
            name: name.clone().unbind(),
            encoded_name: OnceLock::new(),
            entries: AtomicU32::new(0),
        };
        let range = Bound::new(py, range)?;
        let by_name = BY_NAME.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
        if by_name.len() >= MOST_NAMES {
            by_name.clear();
        }
        by_name.set_item(name, &range)?;
        Ok(range.into_any())
    }

    #[inline]
    pub fn enter(this: &Bound<'_, Self>) {
        let py = this.py();
        let library = search::recording(py);
        if let Some(library) = library {
            // A generator's range may have been left on another thread, which could not pop it.
            let is_left = |range: &mut Py<Self>| range.get().entries.load(Relaxed) == 0;
            while let Some(left) = with_open(|open| open.pop_if(is_left)) {
                library.range_pop();
                left.drop_ref(py);
            }
        }
        let range = this.get();
        range.entries.store(range.entries.load(Relaxed).saturating_add(1), Relaxed);
        let Some(library) = library else { return };
        with_open(|open| {
            open.push(this.clone().unbind());
            Some(())
        });
        range.push(py, library);
    }

    #[inline]
    pub fn exit(this: &Bound<'_, Self>) {
        let entries = &this.get().entries;
        let Some(fewer) = entries.load(Relaxed).checked_sub(1) else { return };
        entries.store(fewer, Relaxed);
        let Some(library) = search::found() else { return };
        match with_open(|open| open.pop_if(|innermost| innermost.is(this))) {
            Some(innermost) => {
                library.range_pop();
                innermost.drop_ref(this.py());
            }
            None => leave_out_of_turn(this, library),
        }
    }

    #[inline]
    fn push(&self, py: Python<'_>, library: &Library) {
        if self.encoded_name.get().is_none() {
            // Not inside the cell's own initialiser, since encoding may let other threads run.
            let _ = self.encoded_name.set(Text::of(self.name.bind(py)).as_c_str().into());
        }
        if let Some(name) = self.encoded_name.get() {
            library.range_push(name);
        }
    }
}

/// `__enter__` and `__exit__` are added by [`crate::direct`].
#[pymethods]
impl Range {
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        function: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let decorators = this.py().import("skprof._decorators")?;
        decorators.call_method1("while_running", (this, function))
    }

    /// Ray pickles a decorated function together with its range.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyAny>, (Py<PyString>,))> {
        Ok((py.import("skprof._recording")?.getattr("range")?, (self.name.clone_ref(py),)))
    }
}

/// `None` also on a thread that is already destroying its locals.
#[inline]
fn with_open<T>(work: impl FnOnce(&mut Vec<Py<Range>>) -> Option<T>) -> Option<T> {
    OPEN.try_with(|open| work(&mut *open.try_borrow_mut().ok()?)).ok()?
}

#[cold]
fn leave_out_of_turn(range: &Bound<'_, Range>, library: &Library) {
    let from_range_on = with_open(|open| {
        let at = open.iter().rposition(|other| other.is(range))?;
        Some(open.split_off(at))
    });
    let Some(mut later) = from_range_on else { return };
    for _ in &later {
        library.range_pop();
    }
    later.remove(0).drop_ref(range.py());
    for other in &later {
        other.get().push(range.py(), library);
    }
    with_open(|open| {
        open.append(&mut later);
        Some(())
    });
}
