//! A command at a terminal, and a person who answers it.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::world::Machine;

pub(crate) struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    /// What has been shown since the last answer.
    screen: String,
}

impl Terminal {
    pub(crate) fn run(machine: &Machine<'_>, arguments: &str) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
        grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
        let name = ptsname(&keyboard, Vec::new()).unwrap().into_string().unwrap();
        let [input, out, errors] =
            [(); 3].map(|()| File::options().read(true).write(true).open(&name).unwrap());
        tcsetwinsize(&input, Winsize { ws_row: 50, ws_col: 300, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let child =
            machine.command(arguments).stdin(input).stdout(out).stderr(errors).spawn().unwrap();
        let ((sender, output), mut display) = (channel(), keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = display.read(&mut buffer) {
                let _ = sender.send(buffer[..count].to_vec());
            }
        });
        Self { child, keyboard, output, screen: String::new() }
    }

    #[track_caller]
    pub(crate) fn shows(&mut self, text: &str) -> &mut Self {
        while !self.screen.contains(text) {
            let more = self.output.recv_timeout(Duration::from_secs(60));
            assert!(more.is_ok(), "{text:?} is not in {:?}", self.screen);
            self.screen += &String::from_utf8_lossy(&more.unwrap());
        }
        self
    }

    #[track_caller]
    pub(crate) fn answer(&mut self, question: &str, keys: &str) -> &mut Self {
        self.shows(question).screen.clear();
        self.keyboard.write_all(format!("{keys}\r").as_bytes()).unwrap();
        self
    }

    pub(crate) fn succeeds(&mut self) -> bool {
        self.child.wait().unwrap().success()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
