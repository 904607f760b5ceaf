using System.Globalization;
using Polybolt.Values;

namespace Polybolt;

/// <summary>This task's place in the topology.</summary>
public sealed class TaskContext
{
    internal TaskContext(PackedMap context, int concurrency, bool isClassic)
    {
        var components = new Dictionary<int, string>();
        foreach (var (task, component) in context.At("task->component").Entries())
        {
            components[int.Parse(task, CultureInfo.InvariantCulture)] = component.As<string>();
        }
        Components = components;
        TaskId = context.At("taskid").IsNil ? 0 : context.At("taskid").As<int>();
        ComponentId = context.At("componentid").As<string?>() ?? components.GetValueOrDefault(TaskId, "");
        (Concurrency, IsClassic) = (concurrency, isClassic);
    }

    /// <summary>The component's name in the topology.</summary>
    public string ComponentId { get; }

    /// <summary>This task's id, which no other task in the topology has.</summary>
    public int TaskId { get; }

    /// <summary>The component of every task in the topology, by task id.</summary>
    public IReadOnlyDictionary<int, string> Components { get; }

    /// <summary>How many tuples, or batches, the task may handle at once.</summary>
    public int Concurrency { get; }

    /// <summary>Whether the host speaks only Storm's dialect, as Storm itself does.</summary>
    public bool IsClassic { get; }

    /// <summary>The ids of a component's tasks, in rising order: the targets of direct emits.</summary>
    public IReadOnlyList<int> TasksOf(string component) =>
        [.. Components.Where(task => task.Value == component).Select(task => task.Key).Order()];
}
