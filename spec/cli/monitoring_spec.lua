local cli = require "spec.cli.helper"
local support = require "spec.support"

describe("monitoring", function()
  support.in_scratch_folder()
  before_each(cli.write_job)

  describe("rebatch metrics", function()
    local function scrape()
      local samples = {}
      for line in cli.expect(0, "metrics").out:gmatch "[^\n]+" do
        if not line:find "^# [HT]" then
          local series, value = line:match "^rebatch_([%l_]+{.*}) ([%d.]+)$"
          assert(series and not samples[series], line)
          samples[series] = tonumber(value)
        end
      end
      return samples
    end

    it("tells of an orphan, and then of success", function()
      cli.run_until "die"
      local samples = scrape()
      assert.equal(1, samples['orphaned{job_name="numbers"}'])
      assert.equal(0, samples['last_success_timestamp_seconds{job_name="numbers"}'])
      local before = os.time()
      cli.expect(0, "run", "job.lua", "--recover")
      samples = scrape()
      local succeeded = samples['last_success_timestamp_seconds{job_name="numbers"}']
      assert.is_true(before <= succeeded and succeeded <= os.time() + 2)
      assert.equal(0, samples['orphaned{job_name="numbers"}'])
      assert.equal(1, samples['last_status{job_name="numbers",status="COMPLETED"}'])
      assert.equal(10, samples['last_items{job_name="numbers",step="load",count="written"}'])
    end)

    it("escapes a job's name", function()
      support.write("job.lua", (support.read "job.lua":gsub('"numbers",', [[ 'a"b\\c',]], 1)))
      cli.expect(0, "run", "job.lua")
      assert.equal(0, scrape()[ [[running{job_name="a\"b\\c"}]] ])
    end)
  end)

  describe("rebatch report", function()
    it("shows an instance once, with each attempt, and all user text as text", function()
      cli.run_until("fail", "<script>alert(1)</script> %s", 'tag="><img src=x>')
      cli.expect(0, "restart", "job.lua", "1")
      local page = cli.expect(0, "report").out
      cli.has(page, "1 instance of rebatch.db", "Execution 1", "Execution 2",
        "&lt;script&gt;alert(1)&lt;/script&gt; %s", "&quot;&gt;&lt;img src=x&gt;")
      for _, live in ipairs { "<script", "<img", "<link", "url(", "://" } do
        cli.lacks(page, live)
      end
      local bars, reached = 0, 0
      for left, width in page:gmatch "margin%-left:([%d.]+)%%;width:([%d.]+)%%" do
        assert.is_true(left + 0.02 >= reached and left + width <= 100.02)
        bars, reached = bars + 1, left + width
      end
      assert.equal(3, bars)
    end)

    it("counts instances, not executions, towards --limit", function()
      cli.expect(0, "run", "job.lua", "tag=first")
      cli.expect(0, "run", "job.lua", "tag=second")
      cli.run_until("fail", "", "tag=third")
      cli.expect(0, "run", "job.lua", "tag=third")
      local page = cli.expect(0, "report", "--limit", "2").out
      cli.has(page, "tag=third", "tag=second")
      cli.lacks(page, "tag=first")
    end)
  end)
end)
