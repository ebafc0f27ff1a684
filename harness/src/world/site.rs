//! A world whose addresses are known, but which holds nothing yet.

use std::io;
use std::net::TcpListener;
use std::path::Path;

use super::World;
use super::keeper::Keeper;
use super::plan::{self, Isolation, Layout, Plan};
use super::refusal::{AtStage, Refusal, SetUpStage};
use super::wire::SiteRequest;

/// Lets a [`Plan`] depend on the home's path and on the ports of servers.
pub struct Ground {
    keeper: Keeper,
    pub layout: Layout,
}

impl Ground {
    /// `home` is the name of the home folder.
    pub fn open(isolation: Isolation, home: &str) -> Result<Self, Refusal> {
        let keeper = Keeper::start().at(SetUpStage::Start)?;
        let scratch = plan::scratch_parent();
        let request: (Isolation, &Path, &str) = (isolation, &scratch, home);
        let (layout, _): (Result<Layout, Refusal>, _) =
            keeper.exchange(&request, &[]).at(SetUpStage::Start)?;
        Ok(Self { keeper, layout: layout? })
    }

    /// A socket on loopback that the world's processes will be able to reach. Port 0 is any.
    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let [listener] = self.keeper.ask_for_fds(&SiteRequest::Listen(port))?;
        Ok(listener.into())
    }

    pub fn build(self, plan: &Plan) -> Result<World, Refusal> {
        let (built, _): (Result<(), Refusal>, _) =
            self.keeper.exchange(&SiteRequest::Build(plan.clone()), &[]).at(SetUpStage::Start)?;
        built.map(|()| World { keeper: self.keeper, layout: self.layout })
    }
}
