use rstest::rstest;

use super::*;

const DAY: u64 = 24 * 60 * 60;
/// 2001-02-03 and 2200-01-01, both at midnight.
const PAST: u64 = 981_158_400;
const FUTURE: u64 = 7_258_118_400;

fn worlds_at(seconds: u64) -> impl Iterator<Item = World> {
    let clock = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
    sites().map(move |site| site.build(&Plan { clock, ..Plan::default() }).unwrap())
}

/// Whole days since `start`, of each number of seconds in the text.
fn days(start: u64, text: &str) -> Vec<i64> {
    let since = |word: &str| word.parse::<f64>().unwrap() - start as f64;
    text.split_whitespace().map(|word| (since(word) / DAY as f64).floor() as i64).collect()
}

fn days_of_world(start: u64, world: &World) -> u64 {
    (world.now().unwrap().duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs() - start) / DAY
}

fn advance(world: &World, days: u64) {
    world.advance_clock(Duration::from_secs(days * DAY)).unwrap();
}

#[rstest]
fn every_way_to_ask_gives_the_worlds_time(#[values(0, PAST, FUTURE)] start: u64) {
    let program = "import ctypes, time
libc = ctypes.CDLL(None)
libc.time.restype = ctypes.c_long
pair = (ctypes.c_long * 2)()
libc.gettimeofday(pair, None)
print(libc.time(None), pair[0], time.time(), time.clock_gettime(5), time.clock_gettime(time.CLOCK_TAI))
assert time.time() < time.time()
assert libc.getauxval(33) == 0, 'a static program would find the vDSO'";
    for world in worlds_at(start) {
        assert_eq!(days(start, &python(&world, program)), [0; 5]);
        assert_eq!(days(start, &stdout(&world, "date +%s; env -i sh -c '/bin/date +%s'")), [0; 2]);
        assert_eq!(days_of_world(start, &world), 0);
    }
}

#[rstest]
fn files_keep_the_time_at_which_they_were_written(#[values(PAST, FUTURE)] start: u64) {
    let by_descriptor = "import os
for name in 'set-up', 'old', 'new', 'touched':
    print(os.stat(name).st_mtime, os.fstat(os.open(name, os.O_RDONLY)).st_mtime)";
    for world in worlds_at(start) {
        world.change(vec![FileOp::File(world.layout.home.join("set-up"), Vec::new())]).unwrap();
        stdout(&world, "echo >old; echo >touched");
        advance(&world, 15);
        let script = "echo >new; touch touched; stat -c '%Y %Z' set-up old new touched";
        let expected = [0, 0, 0, 0, 15, 15, 15, 15];
        assert_eq!(days(start, &stdout(&world, script)), expected);
        assert_eq!(days(start, &python(&world, by_descriptor)), expected);
        assert_eq!(stdout(&world, "find . -type f -mtime +14 | sort"), "./old\n./set-up\n");
    }
}

#[test]
fn a_time_given_to_a_file_reads_back_the_same() {
    // The real time is the one that could be taken for a stamp of the kernel's.
    let real = SystemTime::now() + Duration::from_secs(60);
    let real = real.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs();
    for world in worlds_at(FUTURE) {
        let give = format!("touch -d @5.25 a; touch -d @{real} b; touch -a b; cp -p a c");
        stdout(&world, &give);
        advance(&world, 1);
        world.restore(&world.save().unwrap()).unwrap();
        assert_eq!(stdout(&world, "stat -c %.2Y a b c"), format!("5.25\n{real}.00\n5.25\n"));
    }
}

#[test]
fn the_systems_files_keep_their_real_times() {
    use std::os::unix::fs::MetadataExt;
    let real = std::fs::metadata("/bin/sh").unwrap().mtime();
    for world in worlds_at(PAST) {
        let script = "stat -Lc %Y /bin/sh; stat -c %Y - </bin/sh; ln -s /bin/sh l; stat -Lc %Y l";
        assert_eq!(stdout(&world, script), format!("{real}\n").repeat(3));
    }
}

#[test]
fn a_running_process_sees_an_advance() {
    for world in worlds_at(PAST) {
        let script = format!("echo; until (( EPOCHSECONDS >= {} )); do :; done", PAST + 15 * DAY);
        let waiting = start(&world, &script);
        wait_until_it_prints(&waiting);
        advance(&world, 15);
        assert_eq!(finish(&waiting).exit, Some(Exit::Code(0)));
    }
}

/// Uncorrected, each of these would end at once in the past, and never in the future.
#[rstest]
fn waits_keep_their_real_length(#[values(PAST, FUTURE)] start: u64) {
    let program = "import ctypes, os, signal, threading, time
libc = ctypes.CDLL(None)
def longs(*values): return (ctypes.c_long * len(values))(*values)
def semaphore(clock, deadline):
    memory = longs(0, 0, 0, 0)
    libc.sem_init(memory, 0, 0)
    libc.sem_timedwait(memory, longs(*deadline))
def nanosleep(clock, deadline): libc.clock_nanosleep(clock, 1, longs(*deadline), None)
def timerfd(clock, deadline):
    fd = libc.timerfd_create(clock, 0)
    libc.timerfd_settime(fd, 1, longs(0, 0, *deadline), None)
    os.read(fd, 8)
def timer(clock, deadline):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
    name = ctypes.c_void_p()
    libc.timer_create(clock, None, ctypes.byref(name))
    libc.timer_settime(name, 1, longs(0, 0, *deadline), None)
    signal.sigwait([signal.SIGALRM])
def event(*_): threading.Event().wait(0.1)
def sleep(*_): os.system('sleep 0.1')
on_both = [(wait, clock) for wait in (nanosleep, timerfd, timer) for clock in (0, 1)]
for wait, clock in on_both + [(semaphore, 0), (event, 0), (sleep, 0)]:
    began = time.monotonic()
    wait(clock, divmod(time.clock_gettime_ns(clock) + 10**8, 10**9))
    print('waited' if time.monotonic() - began >= 0.099 else (wait.__name__, clock))";
    for world in worlds_at(start) {
        assert_eq!(python(&world, program), "waited\n".repeat(9));
    }
}

#[test]
fn the_clock_is_saved_with_the_files() {
    for world in worlds_at(PAST) {
        stdout(&world, "touch first");
        advance(&world, 2);
        let saved = world.save().unwrap();
        advance(&world, 10);
        assert_eq!(days_of_world(PAST, &world), 12);
        world.restore(&saved).unwrap();
        let script = "touch second; stat -c %Y first second; date +%s";
        assert_eq!(days(PAST, &stdout(&world, script)), [0, 2, 2]);
        assert!(world.advance_clock(Duration::MAX).is_err());
    }
}

#[test]
fn a_world_with_no_clock_has_the_real_time() {
    for world in worlds() {
        let (before, now) = (SystemTime::now(), world.now().unwrap());
        assert!((before..=SystemTime::now()).contains(&now));
        assert!(world.advance_clock(Duration::from_secs(1)).is_err());
    }
}
