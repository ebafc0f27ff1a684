//! Programs behave the same under both kinds of isolation, and a tap that cannot work says so.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use assert_cmd::assert::OutputAssertExt;
use predicates::prelude::*;
use predicates::str::contains;
use rstest::rstest;
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::support::{BINARY, Scratch, isolations, results};

const IMPORTS: &str =
    "import ctypes, errno, os, socket, subprocess\nlibc = ctypes.CDLL(None, use_errno=True)";

fn prints(command: &[&str], expected: &str) {
    let scratch = Scratch::new();
    for isolation in isolations() {
        scratch
            .sim(&[&["exec", "--host", "wsl2", "--"], command].concat())
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .append_context("isolation", *isolation)
            .stdout(format!("{expected}\n"));
    }
}

#[rstest]
#[case::not_dumpable(
    "libc.prctl(4, 0, 0, 0, 0)
print(libc.prctl(3), 'WSL2' in os.uname().release, 'WSL2' in open('/proc/version').read())",
    "0 True True"
)]
#[case::bad_pointer(
    "print(libc.open(8, 0), libc.uname(8), errno.errorcode[ctypes.get_errno()])",
    "-1 -1 EFAULT"
)]
#[case::shared_memory(
    "import multiprocessing as m, multiprocessing.shared_memory as s
m.Lock(); made = s.SharedMemory('one', True, 8); print(os.listdir('/dev/shm')); made.unlink()",
    "['one']"
)]
#[case::interfaces(
    "import psutil
print(list(psutil.net_if_addrs()), psutil.net_if_addrs()['lo'][0].address, socket.if_nameindex())",
    "['lo'] 127.0.0.1 [(1, 'lo')]"
)]
#[case::fixed_port(
    "server = socket.create_server(('127.0.0.1', 8642))
print(server.getsockname(), socket.create_connection(('localhost', 8642)).getpeername())",
    "('127.0.0.1', 8642) ('127.0.0.1', 8642)"
)]
#[case::port_in_use(
    "for first in [socket.create_server(('127.0.0.1', port)) for port in (0, 8642)]:
    try: socket.create_server(first.getsockname())
    except OSError as error: print(errno.errorcode[error.errno])",
    "EADDRINUSE\nEADDRINUSE"
)]
#[case::wildcard(
    "server = socket.create_server(('', 8642)); socket.create_connection(('127.0.0.1', 8642))
print(server.getsockname())",
    "('0.0.0.0', 8642)"
)]
#[case::wildcard_for_both_families(
    "server = socket.create_server(('::', 8642), family=socket.AF_INET6, dualstack_ipv6=True)
for ip in '127.0.0.1', '::1': socket.create_connection((ip, 8642))
print(server.getsockname()[:2])",
    "('::', 8642)"
)]
#[case::socket_in_tmp(
    "server = socket.socket(socket.AF_UNIX); server.bind('/tmp/s'); server.listen()
socket.socket(socket.AF_UNIX).connect('/tmp/s'); print(os.listdir(os.environ['TMPDIR']))",
    "['s']"
)]
fn python_works_as_on_any_machine(#[case] code: &str, #[case] expected: &str) {
    prints(&["python", "-c", &format!("{IMPORTS}\n{code}")], expected);
}

#[rstest]
#[case::made("f=$(env -i mktemp) && echo x >$f && cat $TMPDIR/${f#/tmp/}", "x")]
#[case::changed(
    "mkdir -p /tmp/a/b; touch /tmp/a/f; mv /tmp/a/f /tmp/g; ln /tmp/g /tmp/h; chmod 600 /tmp/h; rm -r /tmp/a; ls /tmp",
    "g\nh"
)]
#[case::run("echo 'echo ran' >/tmp/p; chmod +x /tmp/p; cd /tmp && ./p && /tmp/p", "ran\nran")]
#[case::linked("ln -s /tmp/f l; echo x >l; cat /tmp/f", "x")]
#[case::not_on_the_way_home("mkdir -p ~/a/b; ls -A /tmp ~/a | grep -v : | xargs", "b")]
fn tmp_is_the_worlds_own(#[case] script: &str, #[case] expected: &str) {
    prints(&["bash", "-c", script], expected);
}

#[test]
fn a_light_world_takes_neither_the_real_port_nor_every_address() {
    let (scratch, real) = (Scratch::new(), TcpListener::bind("0.0.0.0:0").unwrap());
    let port = real.local_addr().unwrap().port();
    let code = format!(
        "{IMPORTS}\nserver = socket.create_server(('', {port})); inode = str(os.fstat(server.fileno()).st_ino)
print(*[line.split()[1] for line in open('/proc/net/tcp') if line.split()[9] == inode], flush=True); input()"
    );
    let worlds = [(); 2].map(|()| {
        let mut command = scratch.process(&["exec", "--", "python", "-c", &code]);
        command.env("HERMES_SIM_ISOLATION", "light").stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut world = command.stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(world.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        (world, address)
    });
    assert_ne!(worlds[0].1, worlds[1].1);
    TcpStream::connect(("127.0.0.1", port)).unwrap();
    real.accept().unwrap();
    for (mut world, address) in worlds {
        assert!(address.starts_with("0100007F:"), "{address}");
        world.wait().unwrap();
    }
}

#[test]
fn a_name_that_the_world_lacks_is_a_connection_and_is_not_known() {
    let scratch = Scratch::new();
    let code = "import socket
def error(name, family=0):
    try: socket.getaddrinfo(name, 80, family)
    except socket.gaierror as error: return error.errno == socket.EAI_NONAME
error('localhost', socket.AF_INET6); socket.getfqdn('127.0.0.9')
result = error('absent.test')";
    let step = format!("[[step]]\npython = '''\n{code}'''\nexpect.value = true\n");
    scratch.write(
        "s.toml",
        format!("title = 't'\n{step}{step}expect.access.connections = ['absent.test']"),
    );
    for isolation in isolations() {
        scratch.sim(&["run", "s.toml"]).env("HERMES_SIM_ISOLATION", isolation).assert().success();
    }
}

#[test]
fn a_program_that_the_tap_cannot_read_ends_the_run_and_changes_nothing() {
    let scratch = Scratch::new();
    let mode = || fs::metadata(scratch.path("outside")).unwrap().permissions().mode();
    let script = format!("cp /bin/chmod .; chmod 111 chmod; ./chmod 0 {}", scratch.text("outside"));
    scratch.write("outside", "");
    scratch.write(
        "s.toml",
        format!("title = 't'\n[[step]]\nsh = '{script}'\nexpect.exit = 'any'\nexpect.stdout = ''"),
    );
    let before = mode();
    for isolation in isolations() {
        let mut command = scratch.sim(&["run", "s.toml"]);
        command.env("HERMES_SIM_ISOLATION", isolation);
        let result = &results(command)[0];
        assert_eq!(result["verdict"], "error");
        assert!(result["reason"].as_str().unwrap().contains("the tap cannot read"), "{result:#}");
        assert_eq!(mode(), before);
    }
}

#[rstest]
fn where_memory_cannot_be_reached_nothing_runs_and_doctor_says_why(
    #[values(libc::SYS_process_vm_readv, libc::SYS_process_vm_writev)] call: i64,
) {
    // Found out before the filter can spoil the answer.
    let isolations = isolations();
    let (refuse, arch) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(
        [(call, Vec::new())].into(),
        SeccompAction::Allow,
        refuse,
        arch.try_into().unwrap(),
    );
    let filter = BpfProgram::try_from(filter.unwrap()).unwrap();
    // A filter binds one thread and its children.
    let filtered = std::thread::spawn(move || {
        seccompiler::apply_filter(&filter).unwrap();
        let scratch = Scratch::new();
        scratch
            .sim(&["doctor"])
            .assert()
            .code(3)
            .stdout(contains("process_vm_readv").and(contains("Not ready")));
        for isolation in isolations {
            let mut command = scratch.sim(&["exec", "echo", "ran"]);
            command.env("HERMES_SIM_ISOLATION", isolation).assert().code(3).stdout("");
        }
    });
    filtered.join().unwrap();
}

#[test]
fn a_caller_may_ignore_sigchld() {
    for isolation in isolations() {
        std::process::Command::new("env")
            .args(["--ignore-signal=CHLD", BINARY, "exec", "--", "sh", "-c", "echo ran | cat"])
            .env("HERMES_SIM_ISOLATION", isolation)
            .assert()
            .success()
            .stdout("ran\n");
    }
}
