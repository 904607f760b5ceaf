using Polybolt.Wire;

namespace Polybolt;

/// <summary>The component's own measurements. They travel with its next report; on Storm they are dropped.</summary>
public sealed class ComponentMetrics
{
    private readonly Component _component;

    internal ComponentMetrics(Component component) => _component = component;

    /// <summary>Adds to a total that never falls.</summary>
    public void Counter(string name, double amount = 1)
    {
        if (amount < 0) throw new ArgumentOutOfRangeException(nameof(amount), amount, $"The counter \"{name}\" cannot fall.");
        Measure(MetricKind.Counter, name, amount);
    }

    /// <summary>Sets a level, of which the latest value counts.</summary>
    public void Gauge(string name, double value) => Measure(MetricKind.Gauge, name, value);

    /// <summary>Adds one value to a distribution.</summary>
    public void Histogram(string name, double value) => Measure(MetricKind.Histogram, name, value);

    private void Measure(MetricKind kind, string name, double value)
    {
        ArgumentException.ThrowIfNullOrEmpty(name);
        if (!double.IsFinite(value))
        {
            throw new ArgumentOutOfRangeException(nameof(value), value, $"The metric \"{name}\" must be finite.");
        }
        _component.Driver.Outbox.Measure(kind, name, value);
    }
}
