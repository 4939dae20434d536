//! A prompt for the other commands, with a history and completion of commands and paths.
//!
//! Each line runs as a process of its own, so Ctrl-C ends a watch and leaves the prompt.

use std::env;
use std::io::{self, IsTerminal};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{self, ExitStatus};
use std::time::Duration;

use anyhow::Context;
use clap::Subcommand;
use rustyline::completion::{Completer, Pair, Quote, escape, extract_word, unescape};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Editor};
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};
use truekeeper_client::{Client, Depth};

use super::table::printable;
use super::{Command, Options};

const HISTORY_FILE: &str = ".truekeeper_history";
const COMPLETION_PATIENCE: Duration = Duration::from_secs(2);
const ESCAPE: Option<char> = Some('\\');

struct Completion {
    commands: clap::Command,
    client: Client,
    runtime: Handle,
}

pub async fn run(options: Options) -> anyhow::Result<ExitStatus> {
    let commands = Command::augment_subcommands(clap::Command::new(""))
        .help_template("{subcommands}\n\n`help COMMAND` shows its flags, and `exit` leaves.")
        .mut_subcommand("shell", |shell| shell.hide(true));
    let completion = Completion { commands, client: options.client()?, runtime: Handle::current() };
    if io::stdin().is_terminal() {
        // Ctrl-C is for the command that runs.
        drop(signal(SignalKind::interrupt())?);
    }
    tokio::task::spawn_blocking(move || prompt(&options, completion)).await?
}

/// A script on standard input ends at its first failure.
fn prompt(options: &Options, completion: Completion) -> anyhow::Result<ExitStatus> {
    let interactive = io::stdin().is_terminal();
    let home = env::home_dir().filter(|_| interactive);
    let history: Option<PathBuf> = home.map(|home| home.join(HISTORY_FILE));
    let config = Config::builder().completion_type(CompletionType::List).auto_add_history(true);
    let config = config.history_ignore_space(true).max_history_size(1000)?.build();
    let mut commands = completion.commands.clone();
    let mut editor = Editor::<_, FileHistory>::with_config(config)?;
    editor.set_helper(Some(completion));
    // A pod has no home to write to, and the prompt works without one.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    loop {
        let line = match editor.readline(if interactive { "truekeeper> " } else { "" }) {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(ExitStatus::default()),
            line => line?,
        };
        history.iter().for_each(|file| drop(editor.append_history(file)));
        let ran = match shlex::split(&line).as_deref() {
            None => Err(anyhow::anyhow!("a quote is not closed")),
            Some([]) => continue,
            Some([word]) if word == "exit" || word == "quit" => return Ok(ExitStatus::default()),
            Some([word]) if word == "help" => {
                commands.print_help()?;
                continue;
            }
            Some(words) => execute(words, &commands, options, interactive),
        };
        match ran {
            Ok(status) if interactive || status.success() => {}
            Err(error) if interactive => eprintln!("error: {error:#}"),
            failed => return failed,
        }
    }
}

fn execute(
    words: &[String],
    commands: &clap::Command,
    options: &Options,
    interactive: bool,
) -> anyhow::Result<ExitStatus> {
    let (name, is_help) = (&words[0], words[0] == "help");
    let known = is_help || commands.find_subcommand(name).is_some_and(|it| !it.is_hide_set());
    anyhow::ensure!(known, "there is no command {name:?}; `help` lists them");
    let mut command = process::Command::new("/proc/self/exe");
    command.arg0("truekeeper").arg(name);
    if !is_help {
        options.pass_to(&mut command);
    }
    if !interactive {
        command.stdin(process::Stdio::null());
    }
    command.args(&words[1..]).status().context("cannot run this program")
}

fn ends_a_word(character: char) -> bool {
    character.is_whitespace() || "\"'\\".contains(character)
}

impl Completion {
    fn children(&self, parent: &str) -> Vec<String> {
        let read = async {
            let names = self.client.read(parent, Depth::Names, None);
            tokio::time::timeout(COMPLETION_PATIENCE, names).await.ok()?.ok()?.children
        };
        self.runtime.block_on(read).unwrap_or_default()
    }
}

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let (start, word) = extract_word(line, cursor, ESCAPE, char::is_whitespace);
        let word = unescape(word, ESCAPE);
        let (folder, begun) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let names = if line[..start].trim().is_empty() {
            let shown = self.commands.get_subcommands().filter(|it| !it.is_hide_set());
            shown.map(|command| command.get_name().into()).collect()
        } else if folder.starts_with('/') {
            self.children(&folder[..(folder.len() - 1).max(1)])
        } else {
            Vec::new()
        };
        let candidates = names.iter().filter(|name| name.starts_with(begun)).map(|name| Pair {
            display: printable(name),
            replacement: escape(format!("{folder}{name}"), ESCAPE, ends_a_word, Quote::None),
        });
        Ok((start, candidates.collect()))
    }
}

impl rustyline::hint::Hinter for Completion {
    type Hint = String;
}
impl rustyline::highlight::Highlighter for Completion {}
impl rustyline::validate::Validator for Completion {}
impl rustyline::Helper for Completion {}
