//! `firstbad serve`

use std::convert::Infallible;
use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;

use super::Printout;
use crate::chat::Chat;
use crate::config::{Config, Options, ServeConfig, ServeOptions};
use crate::delivery::Courier;
use crate::error::advise;
use crate::service::Service;
use crate::service::presence::Presence;
use crate::triage::{Event, Observer, Triage};
use crate::web::App;
use crate::web::standby::stand_by;

/// Watch a branch, triage each new failure, and show it all on a dashboard
///
/// Runs until it gets SIGTERM or Ctrl-C. Logs go to standard error, as JSON lines with --json.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    serve: ServeOptions,

    #[command(flatten)]
    options: Options,
}

pub async fn run(args: Args, json: bool) -> Result<Printout> {
    let config = args.options.resolve()?;
    let settings = args.serve.resolve_over(config.serve.clone())?;
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        // Complaining that the log's disk is full would be a panic.
        .log_internal_errors(false)
        .with_target(false);
    match json {
        true => logs.json().flatten_event(true).init(),
        false => logs.init(),
    }
    let server = Server::start(config, settings, Arc::new(log)).await?;
    let Service {
        url,
        branch,
        config,
        ..
    } = &*server.service;
    tracing::info!(url, state = %config.state.display(), "Watching {branch} of {}", config.origin);
    if std::io::stderr().is_terminal() && !json {
        eprintln!(
            "\n  Open the dashboard, signed in: {}\n",
            server.app.sign_in_link()
        );
    }
    match server.run().await? {}
}

fn log(event: Event) {
    match event {
        Event::Building { what, clean } => tracing::info!(clean, "Building {what}"),
        Event::Note(note) => tracing::info!("{note}"),
        _ => {}
    }
}

/// A service that has its state and its port, and has yet to do anything.
pub struct Server {
    pub service: Arc<Service>,
    pub app: App,
    chat: Arc<Chat>,
    triage: Triage,
    listener: TcpListener,
}

impl Server {
    pub async fn start(config: Config, settings: ServeConfig, observer: Observer) -> Result<Self> {
        let presence = Presence::claim(&config.state).await?;
        let listener = TcpListener::bind(settings.listen).await.map_err(|error| {
            let cause = format!("cannot listen on {}: {error}", settings.listen);
            advise(
                cause,
                "choose another address with --listen; port 0 takes any that is free",
            )
        })?;
        let url = format!("http://{}", listener.local_addr()?);
        let (service, triage) = tokio::select! {
            opened = Service::open(presence, config, settings, url, observer) => opened?,
            ended = stand_by(listener.as_fd().try_clone_to_owned()?.into()) => match ended? {},
        };
        let chat = Chat::open(Courier::open(Arc::clone(&service)).await?).await?;
        Ok(Self {
            app: App::open(Arc::clone(&service), Arc::clone(&chat)).await?,
            chat,
            service,
            triage,
            listener,
        })
    }

    pub async fn run(self) -> Result<Infallible> {
        tokio::spawn(axum::serve(self.listener, self.app.router()).into_future());
        let _tasks = self.chat.start();
        self.service.run(self.triage).await
    }
}
