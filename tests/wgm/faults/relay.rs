//! Passes bytes to a real engine, until it is told to act that engine's death or its hanging.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Condvar, Mutex};

use crate::harness::Machine;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Condition {
    #[default]
    Up,
    Down,
    Hung,
}

#[derive(Default)]
pub struct Relay {
    state: Mutex<(Condition, Vec<UnixStream>)>,
    changed: Condvar,
}

impl Relay {
    pub fn start(machine: &mut Machine) -> Arc<Self> {
        let (engine, socket) = (machine.engine.unwrap(), machine.root.join("relay.sock"));
        let (listener, relay) = (UnixListener::bind(&socket).unwrap(), Arc::new(Self::default()));
        machine.vars.insert(engine.variable().to_owned(), format!("unix://{}", socket.display()));
        let shared = relay.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().map(Result::unwrap) {
                let mut state = shared.state.lock().unwrap();
                if state.0 == Condition::Down {
                    continue;
                }
                let server = UnixStream::connect(engine.socket()).unwrap();
                for (from, to) in [(&client, &server), (&server, &client)] {
                    let (from, to, relay) = (from.try_clone().unwrap(), to.try_clone().unwrap(), shared.clone());
                    std::thread::spawn(move || relay.pass(from, to));
                }
                state.1.extend([client, server]);
            }
        });
        relay
    }

    pub fn set(&self, condition: Condition) {
        let mut state = self.state.lock().unwrap();
        state.0 = condition;
        if condition == Condition::Down {
            state.1.drain(..).for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
        }
        self.changed.notify_all();
    }

    fn pass(&self, mut from: UnixStream, mut to: UnixStream) {
        let mut buffer = [0; 65536];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            drop(self.changed.wait_while(self.state.lock().unwrap(), |state| state.0 == Condition::Hung));
            if length == 0 || to.write_all(&buffer[..length]).is_err() {
                return drop(to.shutdown(Shutdown::Write));
            }
        }
    }
}
