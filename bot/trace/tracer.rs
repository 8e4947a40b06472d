//! Runs a command and its descendants with a one-shot breakpoint on each function of the build.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use libc::{PTRACE_EVENT_EXEC, SIGSTOP, SIGTRAP, SIGTSTP, SIGTTIN, SIGTTOU};
use rustix::process::{WaitOptions, wait};

use super::journal::Journal;
use super::ptrace::{self, BREAKPOINT, SYSTEM_CALL, Thread};
use super::symbols::Symbols;

/// A thread stops at each system call, in case it loads a library, but only this many times since
/// the last library: a stop costs far more than the call.
const MOST_IDLE_STOPS: usize = 20_000;

struct Tracer<'a> {
    build: &'a Path,
    journal: Journal,
    /// By path. Their numbers are positions in `breakpoints`.
    programs: HashMap<String, Option<usize>>,
    /// For each program, by offset in its file.
    breakpoints: Vec<BTreeMap<u64, Breakpoint>>,
    threads: HashMap<Thread, Watch>,
}

#[derive(Default)]
struct Breakpoint {
    /// The code that it replaced, once it has been set.
    original: Option<[u8; BREAKPOINT.len()]>,
    was_hit: bool,
}

#[derive(Default)]
struct Watch {
    idle_stops: usize,
    /// Its code as last seen. It is read again when a trap comes from elsewhere.
    mappings: Vec<Mapping>,
}

/// Code of one of the build's programs, in memory.
#[derive(Clone)]
struct Mapping {
    program: usize,
    addresses: Range<u64>,
    offset: u64,
}

pub fn run(mut command: Command, build: &Path, folder: &Path) -> io::Result<ExitStatus> {
    let mut tracer = Tracer {
        build,
        journal: Journal::join(folder)?,
        programs: HashMap::new(),
        breakpoints: Vec::new(),
        threads: HashMap::new(),
    };
    ptrace::trace_from_start(&mut command);
    let first = Thread(command.spawn()?.id().cast_signed());
    let mut has_started = false;
    loop {
        let any_thread = WaitOptions::from_bits_retain(libc::__WALL.cast_unsigned());
        let (id, status) = wait(any_thread)?.expect("it blocks until there is one");
        let thread = Thread(id.as_raw_pid());
        let Some(signal) = status.stopping_signal() else {
            tracer.threads.remove(&thread);
            if thread == first {
                return Ok(ExitStatus::from_raw(status.as_raw()));
            }
            continue;
        };
        let mut event = status.as_raw() >> 16;
        if !std::mem::replace(&mut has_started, true) {
            thread.follow_descendants()?;
            event = PTRACE_EVENT_EXEC;
        }
        // Requests fail when a thread is killed meanwhile, and then its end is reported next.
        let signal = tracer
            .on_stop(thread, signal, event)
            .unwrap_or(signal & 0x7f);
        let is_watched = tracer.watch(thread).idle_stops < MOST_IDLE_STOPS;
        let _ = thread.resume(signal, is_watched);
    }
}

impl Tracer<'_> {
    /// Gives the signal to pass on, or zero.
    fn on_stop(&mut self, thread: Thread, signal: i32, event: i32) -> io::Result<i32> {
        match (signal, event) {
            (_, PTRACE_EVENT_EXEC) => {
                self.threads.remove(&thread);
                for mapping in self.mappings(thread)? {
                    self.arm(thread, &mapping)?;
                }
            }
            (SYSTEM_CALL, _) => self.on_system_call(thread)?,
            (SIGTRAP, 0) if self.on_trap(thread)? => {}
            // New threads start with a SIGSTOP, and nobody would wake one that we let stop.
            (SIGSTOP | SIGTSTP | SIGTTIN | SIGTTOU, _) | (_, 1..) => {}
            _ => return Ok(signal),
        }
        Ok(0)
    }

    fn on_system_call(&mut self, thread: Thread) -> io::Result<()> {
        self.watch(thread).idle_stops += 1;
        let Some(address) = thread.registers()?.mapped_code() else {
            return Ok(());
        };
        self.watch(thread).idle_stops = 0;
        let mappings = self.mappings(thread)?;
        if let Some(mapping) = containing(&mappings, address) {
            self.arm(thread, &mapping)?;
            // It may lie where another library was.
            (self.threads.values_mut()).for_each(|watch| watch.mappings.clear());
        }
        Ok(())
    }

    /// Says whether the trap was one of ours. Another thread may have taken it away already.
    fn on_trap(&mut self, thread: Thread) -> io::Result<bool> {
        let mut registers = thread.registers()?;
        let address = registers.rewind();
        if containing(&self.watch(thread).mappings, address).is_none() {
            self.watch(thread).mappings = self.mappings(thread)?;
        }
        let Some(mapping) = containing(&self.watch(thread).mappings, address) else {
            return Ok(false);
        };
        let offset = address - mapping.addresses.start + mapping.offset;
        let Some(Breakpoint {
            original: Some(original),
            was_hit,
        }) = self.breakpoints[mapping.program].get_mut(&offset)
        else {
            return Ok(false);
        };
        memory_of(thread)?.write_all_at(original, address)?;
        thread.set_registers(registers)?;
        if !std::mem::replace(was_hit, true) {
            self.journal.ran(mapping.program, offset)?;
        }
        Ok(true)
    }

    /// Sets the breakpoints that no process has hit yet, all in one write.
    fn arm(&mut self, thread: Thread, mapping: &Mapping) -> io::Result<()> {
        let Range { start, end } = mapping.addresses;
        let offsets = mapping.offset..=mapping.offset + (end - start) - BREAKPOINT.len() as u64;
        let inside = self.breakpoints[mapping.program].range_mut(offsets);
        let wanted: Vec<_> = inside
            .filter(|(_, breakpoint)| !breakpoint.was_hit)
            .collect();
        let Some((&(&first, _), &(&last, _))) = wanted.first().zip(wanted.last()) else {
            return Ok(());
        };
        let (memory, address) = (memory_of(thread)?, start + (first - mapping.offset));
        let mut code = vec![0; (last - first) as usize + BREAKPOINT.len()];
        memory.read_exact_at(&mut code, address)?;
        for (offset, breakpoint) in wanted {
            let place = code[(offset - first) as usize..].first_chunk_mut();
            if let Some(place) = place.filter(|place| **place != BREAKPOINT) {
                breakpoint.original = Some(std::mem::replace(place, BREAKPOINT));
            }
        }
        memory.write_all_at(&code, address)
    }

    fn mappings(&mut self, thread: Thread) -> io::Result<Vec<Mapping>> {
        let maps = fs::read(format!("/proc/{}/maps", thread.0))?;
        let maps = String::from_utf8_lossy(&maps);
        Ok(maps.lines().filter_map(|line| self.mapping(line)).collect())
    }

    /// Reads a line such as `55d0c000-55d0f000 r-xp 00002000 fe:00 1234    /build/bin/opt`.
    fn mapping(&mut self, line: &str) -> Option<Mapping> {
        let number = |text| u64::from_str_radix(text, 16).ok();
        let mut fields = line.splitn(6, ' ');
        let (start, end) = fields.next()?.split_once('-')?;
        fields
            .next()
            .filter(|permissions| permissions.ends_with("xp"))?;
        Some(Mapping {
            addresses: number(start)?..number(end)?,
            offset: number(fields.next()?)?,
            program: self.program(fields.last()?.trim_start())?,
        })
    }

    /// `None` for what is not the build's.
    fn program(&mut self, path: &str) -> Option<usize> {
        if !self.programs.contains_key(path) {
            let program = self.load(path);
            self.programs.insert(path.to_owned(), program);
        }
        self.programs[path]
    }

    fn load(&mut self, path: &str) -> Option<usize> {
        let file = Some(Path::new(path)).filter(|file| file.starts_with(self.build))?;
        if file.metadata().ok()?.modified().ok()? > self.journal.began {
            return None;
        }
        let functions = Symbols::read(file).ok()?.functions.into_iter();
        let number = self.breakpoints.len();
        self.journal.loaded(number, path).ok()?;
        let unset = functions.map(|function| (function.offset, Breakpoint::default()));
        self.breakpoints.push(unset.collect());
        Some(number)
    }

    fn watch(&mut self, thread: Thread) -> &mut Watch {
        self.threads.entry(thread).or_default()
    }
}

fn containing(mappings: &[Mapping], address: u64) -> Option<Mapping> {
    (mappings
        .iter()
        .find(|mapping| mapping.addresses.contains(&address)))
    .cloned()
}

/// Writes to it reach even code, and leave the program's file as it is.
fn memory_of(thread: Thread) -> io::Result<File> {
    let path = format!("/proc/{}/mem", thread.0);
    File::options().read(true).write(true).open(path)
}
