-- Tells Karmada what the replicas of a Job, CronJob or Deployment need. It runs inside Karmada, so no workload waits on Headroom.

---@alias Amounts table<string, string>
---@alias Resources {requests: Amounts?, limits: Amounts?}
---@alias Container {resources: Resources?, restartPolicy: string?}
---@alias Metadata {labels: table<string, string>?}
---@alias PodSpec {containers: Container[], initContainers: Container[]?, resources: Resources?}
---@alias Template {metadata: Metadata?, spec: PodSpec}
---@alias Spec {template: Template, replicas: integer?, parallelism: integer?, completions: integer?, jobTemplate: Workload?}
---@alias Workload {kind: string?, metadata: Metadata?, spec: Spec}
---@alias Requirements {resourceRequest: Amounts?}
---@alias Dimension {name: string, scale: number, default: number}

---@type {accuratePodRequirements: (fun(template: Template): Requirements?), getResourceQuantity: (fun(text: string?): number)}
local kube = require("kube")

-- The defaults are those of the members' webhook: 100m and 128Mi.
---@type Dimension[]
local dimensions = { { name = "cpu", scale = 1000, default = 100 }, { name = "memory", scale = 1, default = 134217728 } }

---@param object {metadata: Metadata?}
---@param name string
---@return string?
local function label(object, name)
  return ((object.metadata or {}).labels or {})["headroom.dev/" .. name]
end

-- A limit stands for a missing request.
---@param resources Resources?
---@param d Dimension
---@return number
local function asked(resources, d)
  local r = resources or {}
  -- The subtrahend keeps a binary rounding error from costing a unit.
  return math.ceil(kube.getResourceQuantity((r.requests or {})[d.name] or (r.limits or {})[d.name]) * d.scale - 1e-6)
end

-- What the pod will borrow once the member's webhook has converted it.
---@param spec PodSpec
---@param d Dimension
---@return number
local function borrowed(spec, d)
  local running, starting = 0, 0 ---@type number, number
  for _, c in ipairs(spec.initContainers or {}) do
    if c.restartPolicy == "Always" then
      running = running + asked(c.resources, d)
    else
      starting = math.max(starting, running + asked(c.resources, d))
    end
  end
  for _, c in ipairs(spec.containers) do
    running = running + asked(c.resources, d)
  end
  if running == 0 or ((spec.resources or {}).requests or {})[d.name] then
    running = math.max(running, asked(spec.resources, d))
  end
  return math.max(running > 0 and running or d.default, starting)
end

---@param object Workload
---@return integer, Requirements?
function GetReplicas(object)
  local job = object.spec.jobTemplate or object
  local spec = job.spec
  local class = label(spec.template, "class") or label(job, "class") or label(object, "class")
  local optedIn = label(object, "class") == "batch"
  -- By itself, Karmada takes a CronJob for no workload at all.
  if object.kind == "CronJob" and not optedIn then
    return 0, nil
  end

  local replicas = spec.replicas or 0
  if object.kind ~= "Deployment" then
    replicas = spec.parallelism or (object.kind == "CronJob" and 1 or 0)
    replicas = math.min(replicas, spec.completions or replicas)
  end
  local requirements = kube.accuratePodRequirements(spec.template)
  if not optedIn or class ~= "batch" or label(object, "placement") == "fallback" then
    return replicas, requirements
  end

  requirements = requirements or {}
  local amounts = requirements.resourceRequest or {}
  for _, d in ipairs(dimensions) do
    amounts[d.name] = nil
    amounts["headroom.dev/batch-" .. d.name] = string.format("%.0f", borrowed(spec.template.spec, d))
  end
  requirements.resourceRequest = amounts
  return replicas, requirements
end
