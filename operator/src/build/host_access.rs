//! What a Cluster's time sources need of the host. Only the sidecar gets it.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{HostPathVolumeSource, SecurityContext, Volume, VolumeMount};

use crate::api::Time;

const FOLDER: &str = "Directory";
const DEVICE: &str = "CharDevice";

/// Paths on the host, with their types. Each is mounted under its own name, because a daemon
/// replies to the path of the sidecar's socket.
pub struct HostAccess<'a>(BTreeMap<&'a str, &'static str>);

impl<'a> HostAccess<'a> {
    pub fn of(time: &'a Time) -> Self {
        let (chrony, ptp) = (time.chrony.as_ref(), time.ptp.as_ref());
        let sockets = [chrony.and_then(|it| it.socket.as_ref()), ptp.map(|it| &it.socket)];
        let hardware_clock = time.hardware_clock.as_ref().map(|clock| &clock.device);
        let devices = [ptp.and_then(|it| it.device.as_ref()), hardware_clock];
        let folders = sockets.into_iter().flatten().filter_map(|path| path.0.rsplit_once('/'));
        let devices = devices.into_iter().flatten().map(|path| (path.0.as_str(), DEVICE));
        Self(folders.map(|(folder, _)| (folder, FOLDER)).chain(devices).collect())
    }

    pub fn volumes(&self) -> impl Iterator<Item = Volume> {
        self.named().map(|(name, path, type_)| Volume {
            name,
            host_path: Some(HostPathVolumeSource { path: path.into(), type_: Some(type_.into()) }),
            ..Default::default()
        })
    }

    pub fn mounts(&self) -> impl Iterator<Item = VolumeMount> {
        self.named().map(|(name, path, type_)| VolumeMount {
            name,
            mount_path: path.into(),
            read_only: (type_ == DEVICE).then_some(true),
            ..Default::default()
        })
    }

    /// Adds to a container's rights those that these paths take.
    pub fn grant(&self, context: &mut SecurityContext) {
        if self.0.is_empty() {
            return;
        }
        (context.run_as_user, context.run_as_non_root) = (Some(0), Some(false));
        if self.0.values().any(|&type_| type_ == DEVICE) {
            // Kubernetes lets no other container open a device that came by hostPath.
            (context.privileged, context.allow_privilege_escalation) = (Some(true), None);
        } else {
            // The daemon's folder and the node's sockets belong to two different users.
            let capabilities = context.capabilities.get_or_insert_default();
            capabilities.add = Some(vec!["DAC_OVERRIDE".into()]);
        }
    }

    fn named(&self) -> impl Iterator<Item = (String, &str, &str)> {
        (0..).zip(&self.0).map(|(number, (&path, &type_))| (format!("host-{number}"), path, type_))
    }
}
