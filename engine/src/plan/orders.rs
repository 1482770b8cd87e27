use crate::{
    graph::Graph,
    manifest::{Object, ObjectId},
    state::Order,
};

/// The place in the graph of each object, as the state records it.
pub(crate) fn orders(graph: &Graph, objects: &[Object]) -> Vec<Order> {
    let mut orders = vec![Order::default(); objects.len()];
    for node in 0..graph.node_count() {
        for (dependency, _) in graph.dependencies(node) {
            match (graph.gate(node), graph.gate(dependency)) {
                (Some(gate), _) => orders[dependency].before.push(gate.into()),
                (_, Some(gate)) => orders[node].after.push(gate.into()),
                // Its own Namespace goes without saying.
                _ if objects[dependency].id == ObjectId::of_namespace(&objects[node].id.namespace) => {}
                _ => orders[node].after.push(Order::key(&objects[dependency].id)),
            }
        }
    }
    for order in &mut orders {
        order.after.sort();
        order.before.sort();
    }
    orders
}
