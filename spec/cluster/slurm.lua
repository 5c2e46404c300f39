-- A throwaway Slurm with two nodes, n1 and n2, that listens on loopback alone.

local socket = require "socket"
local support = require "spec.support"

local SETTINGS = [[
ClusterName=rebatch
SlurmctldHost=@host(127.0.0.1)
SlurmctldPort=@controller_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=@folder/munge.socket,cred_expire=5
StateSaveLocation=@folder/state
SlurmdSpoolDir=@folder/%n
SlurmctldPidFile=@folder/controller.pid
SlurmdPidFile=@folder/%n.pid
SlurmctldLogFile=@folder/controller.log
SlurmdLogFile=@folder/%n.log
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MessageTimeout=4
ReturnToService=2
MaxArraySize=4
NodeName=n1 NodeHostname=@host NodeAddr=127.0.0.1 Port=@n1_port CPUs=1
NodeName=n2 NodeHostname=@host NodeAddr=127.0.0.1 Port=@n2_port CPUs=1
PartitionName=main Nodes=n1,n2 Default=YES MaxTime=10 State=UP
]]

local function free_ports(count)
  local listeners, ports = {}, {}
  for index = 1, count do
    listeners[index] = assert(socket.bind("127.0.0.1", 0))
    ports[index] = select(2, listeners[index]:getsockname())
  end
  for _, listener in ipairs(listeners) do
    listener:close()
  end
  return table.unpack(ports)
end

-- The daemons bind to whatever the host's name stands for.
local function loopback_host_name()
  local host = socket.dns.gethostname()
  local address = socket.dns.toip(host)
  assert(address == "127.0.0.1",
    ("%s stands for %s; the cluster runs only where the host's name is 127.0.0.1"):format(host, address))
  return (host:match "^[^.]+")
end

local Cluster = {}
Cluster.__index = Cluster

-- The words of a command that sees this cluster and no other.
function Cluster:words(...)
  return { "env", "SLURM_CONF=" .. self.folder .. "/slurm.conf", ... }
end

function Cluster:ask(...)
  local result = support.run(self:words(...))
  assert(result.status == 0, result.err)
  return result.out
end

-- It ends with this process, even if that is interrupted.
function Cluster:start_daemon(name, ...)
  local script = 'exec setpriv --pdeathsig TERM "$@" >/dev/null 2>&1'
  self.daemons[name] = support.spawn(self:words("sh", "-c", script, "sh", ...))
end

function Cluster:stop_daemon(name)
  local daemon = self.daemons[name]
  self.daemons[name] = nil
  if daemon then
    daemon.signal "TERM"
    daemon.wait()
  end
end

function Cluster:start_controller()
  self:start_daemon("controller", "slurmctld", "-D")
end

function Cluster:wait_until(what, condition)
  return support.wait_for(what, function()
    socket.sleep(0.1)
    return condition()
  end, 60)
end

function Cluster:wait_until_idle()
  self:wait_until("two idle nodes and an empty queue", function()
    return support.run(self:words("sinfo", "-h", "-N", "-o", "%t")).out == "idle\nidle\n"
      and self:ask("squeue", "-h") == ""
  end)
end

function Cluster:start_nodes()
  for _, node in ipairs { "n1", "n2" } do
    if not self.daemons[node] then
      self:start_daemon(node, "slurmd", "-D", "-N", node)
    end
  end
  self:wait_until_idle()
end

-- The ids of all processes that descend from this cluster, which its variable gives away.
function Cluster:processes()
  local found = support.run(("grep -lsaF %s /proc/[0-9]*/environ"):format(support.quote(self:words()[2])))
  local ids = {}
  for id in found.out:gmatch "/proc/(%d+)/" do
    ids[#ids + 1] = id
  end
  return ids
end

-- Returns the ids of the processes that had to be killed.
function Cluster:remove()
  if self.daemons.controller then
    support.run(self:words("scancel", "--partition=main"))
    pcall(self.wait_until, self, "an empty queue", function() return self:ask("squeue", "-h") == "" end)
  end
  for _, name in ipairs { "n1", "n2", "controller", "munge" } do
    self:stop_daemon(name)
  end
  pcall(support.wait_for, "the last processes", function() return #self:processes() == 0 end, 5)
  local left = self:processes()
  for _, id in ipairs(left) do
    support.run { "kill", "-KILL", id }
  end
  support.run { "rm", "-rf", self.folder }
  return left
end

function Cluster:start()
  local folder = self.folder
  local values = { folder = folder, host = loopback_host_name() }
  values.controller_port, values.n1_port, values.n2_port = free_ports(3)
  support.write(folder .. "/slurm.conf", (SETTINGS:gsub("@([%w_]+)", values)))
  self:ask("mkdir", folder .. "/state", folder .. "/n1", folder .. "/n2")
  self:ask("chmod", "755", folder)
  self:ask("mungekey", "--keyfile=" .. folder .. "/munge.key")
  self:start_daemon("munge", "munged", "--foreground", "--key-file=" .. folder .. "/munge.key",
    "--socket=" .. folder .. "/munge.socket", "--pid-file=" .. folder .. "/munge.pid",
    "--seed-file=" .. folder .. "/munge.seed")
  support.wait_for("munged", function() return support.exists(folder .. "/munge.socket") end)
  self:start_controller()
  self:start_nodes()
end

return function()
  assert(support.run "id -u".out == "0\n", "Slurm's daemons need root")
  local folder = support.run "mktemp -d /tmp/rebatch-slurm.XXXXXX".out:match "[^\n]+"
  return setmetatable({ folder = folder, daemons = {} }, Cluster)
end
