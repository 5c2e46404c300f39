local text = require "rebatch.text"

describe("text for people", function()
  it("reads times as UTC, across leap days and centuries", function()
    for seconds = 0, 4200000000, 86400 * 29 + 3601 do
      assert.equal(seconds + 0.25, text.epoch_seconds(os.date("!%Y-%m-%dT%H:%M:%S.250Z", seconds)))
    end
  end)

  it("rounds a duration into the next unit", function()
    assert.same({ "0 ms", "1.0 s", "1 min 0 s", "1 h 0 min" },
      { text.duration(0), text.duration(0.9999), text.duration(59.99), text.duration(3599.9) })
  end)

  it("groups digits", function()
    assert.same({ "0", "999", "100,000", "1,234,567" },
      { text.count(0), text.count(999), text.count(100000), text.count(1234567) })
  end)

  it("makes any bytes printable, and leaves ordinary text alone", function()
    assert.equal([[Žižkov 東京 \xFF\xC3\x00\n]], text.printable "Žižkov 東京 \255\195\0\n")
    assert.equal("Žiž...", text.shorten("Žižkov 東京", 6))
  end)

  it("spells different values differently, and ends on a cycle", function()
    assert.equal([[{ 1, 1.0, "1", 0.30000000000000004, { ["a b"] = "\\n\n" } }]],
      text.value { 1, 1.0, "1", 0.1 + 0.2, { ["a b"] = "\\n\n" } })
    local cycle = {}
    cycle[1] = cycle
    assert.equal("{ { {...} } }", text.value(cycle, 2))
  end)
end)
